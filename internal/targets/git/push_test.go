package git

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestAPushThatLandedIsNeverRejected(t *testing.T) {
	for mishap, want := range map[string]gateway.Dispatch{
		"reply lost": gateway.DispatchUnknown, "doubled": gateway.Acknowledged, "doubled, then down": gateway.DispatchUnknown,
	} {
		t.Run(mishap, func(t *testing.T) {
			repo := targettest.NewRepo(t).Bare()
			backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
				Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repo.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=gateway"}}
			var pushes atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if pushes.Load() > 0 && mishap == "doubled, then down" {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
					pushes.Add(1)
					body, _ := io.ReadAll(r.Body)
					r.Body = io.NopCloser(bytes.NewReader(body))
					backend.ServeHTTP(httptest.NewRecorder(), r)
					if mishap == "reply lost" {
						panic(http.ErrAbortHandler)
					}
					r.Body = io.NopCloser(bytes.NewReader(body))
				}
				backend.ServeHTTP(w, r)
			}))
			defer server.Close()
			a := propose(t, Remote{Repo: server.URL + "/repo.git"})
			a.Send(a.Prepare(), want)
			if pushes.Load() != 1 || repo.Tip("main") != a.Fields["merge_commit"] {
				t.Errorf("git sent %d pushes, and main is at %s", pushes.Load(), repo.Tip("main"))
			}
		})
	}
}
