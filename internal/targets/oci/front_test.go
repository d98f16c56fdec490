package oci_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/internal/testkit/ocitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A front stands before a registry as a hosted one does: it takes only tokens,
// which a service at another port gives out for a login. Its password is the
// user's name and "-password", and only "writer" may push.
type front struct {
	*ocitest.Registry // behind it
	host              string

	mu       sync.Mutex
	requests []string // each as its method, path and Authorization
	// intercept may answer a request in the registry's place.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newFront(t *testing.T) *front {
	f := &front{Registry: ocitest.InProcess(t)}
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if password != user+"-password" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":"%s is wrong"}]}`, password)
			return
		}
		right := "pull"
		if user == "writer" && strings.Contains(r.URL.RawQuery, "push") {
			right = "push"
		}
		fmt.Fprintf(w, `{"token":"token-%s-%s"}`, user, right)
	}))
	t.Cleanup(tokens.Close)
	proxy := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(f.URL)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("Authorization")
		f.mu.Lock()
		f.requests = append(f.requests, r.Method+" "+r.URL.Path+" "+token)
		intercept := f.intercept
		f.mu.Unlock()
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case intercept != nil && intercept(w, r):
		case strings.HasPrefix(token, "Bearer token-") && (reads || strings.HasSuffix(token, "-push")):
			proxy.ServeHTTP(w, r)
		default:
			w.Header().Set("Www-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="front"`, tokens.URL))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	f.host = server.Listener.Addr().String()
	return f
}

func (f *front) on(intercept func(http.ResponseWriter, *http.Request) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

// count returns how many requests began so.
func (f *front) count(prefix string) (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, request := range f.requests {
		if strings.HasPrefix(request, prefix) {
			n++
		}
	}
	return n
}

// pass hands a request to the registry, whatever its token.
func (f *front) pass(w http.ResponseWriter, r *http.Request) {
	httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(f.URL))).ServeHTTP(w, r)
}
