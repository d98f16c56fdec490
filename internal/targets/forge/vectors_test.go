package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const (
	recorded   = "github-api-recorded/"
	documented = "github-api-openapi/"
)

// replay returns a pull request whose API gives these replies in turn, and expects each to be asked for.
func replay(t *testing.T, s *spec, names ...string) *request {
	type reply struct {
		Status  int
		Headers map[string]string
		body    []byte
	}
	replies := make(chan reply, len(names))
	for _, name := range names {
		r := reply{Status: http.StatusOK, body: testenv.ReadFile(t, testenv.Vectors(t, name+".json"))}
		if meta, err := os.ReadFile(testenv.Vectors(t, name+".http.json")); err == nil && json.Unmarshal(meta, &r) != nil {
			t.Fatalf("cannot parse the headers of %s", name)
		}
		replies <- r
	}
	close(replies)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r, ok := <-replies
		if !ok {
			t.Errorf("one request too many: %s", req.URL)
			return
		}
		for name, value := range r.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(r.Status)
		_, _ = w.Write(r.body)
	}))
	t.Cleanup(func() {
		if server.Close(); len(replies) > 0 {
			t.Errorf("%d replies were not asked for", len(replies))
		}
	})
	d, _ := driver(t, Repo{Repo: server.URL + "/owner/name"}, "unused")
	return testenv.Must(d.open(s, server.URL+"/owner/name", "1"))
}

func TestRecordedPull(t *testing.T) {
	got, err := replay(t, &spec{}, recorded+"pull-mergeable-null", recorded+"pull-mergeable-true").admit(t.Context(), git.Merge{})
	want := git.Merge{Base: "main", Head: "test/mergeable_branch", HeadCommit: "b036909fcf45565c82c888ee326ebd0e382f6173"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	got, err = replay(t, &spec{}, documented+"pull-200").admit(t.Context(), git.Merge{})
	if err != nil || got.Base != "master" || got.Head != "new-topic" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRecordedChecks(t *testing.T) {
	var pages []string
	for page := range 4 {
		pages = append(pages, fmt.Sprint(recorded, "check-runs-page", page+1))
	}
	const commit = "78b9ff49d47daaa158eb373c4e2e040f739df8b9"
	ends := &spec{Checks: []check{{"test (windows, Java 13)", actionsApp}, {"build-only (Java 11)", actionsApp}}}
	targettest.WantReason(t, replay(t, ends, pages...).passed(t.Context(), commit), "")
	targettest.WantReason(t, replay(t, ends, pages...).passed(t.Context(), strings.Repeat("0", 40)), ChecksPending)

	neutral := &spec{Checks: []check{{"mighty_readme", 1}}}
	targettest.WantReason(t, replay(t, neutral, documented+"check-runs-200").passed(t.Context(), "ce587453ced02b1526dfb4cb910479d431683101"), ChecksFailed)
	statuses := &spec{Statuses: []string{"continuous-integration/jenkins", "security/brakeman"}}
	targettest.WantReason(t, replay(t, statuses, documented+"status-200").passed(t.Context(), "6dcb09b5b57875f334f61aebed695e2e4193db5e"), "")
}

func TestRecordedSecondaryLimit(t *testing.T) {
	_, err := replay(t, &spec{}, recorded+"secondary-limit-403").admit(t.Context(), git.Merge{})
	if attest.ReasonOf(err) != attest.Unavailable || !strings.Contains(err.Error(), "try again in 1m0s") {
		t.Errorf("got %v", err)
	}
}
