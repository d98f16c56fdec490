// Package githubtest emulates the parts of GitHub that a merge reads, over a
// real git repository that git's own server program serves. It has no call
// that merges.
package githubtest

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const (
	name = "acme/app"
	// Pull is the number of the one pull request, from feature into main.
	Pull = "7"
	// PageSize is small, so that a client that does not page misses things.
	PageSize = 2
)

// A Run is a check run, or a commit status, on the pull request's head.
type Run struct {
	Name  string
	App   int64  // 0 for a commit status
	State string // a status, or the conclusion of a completed run
	ID    int64
	Start string // in RFC 3339, or empty
}

// State is what a test can change about the pull request and the API.
type State struct {
	Base                           string
	Closed, Draft, Stacked, Fork   bool
	Conflicts                      bool
	Computing                      int // replies yet to say mergeable: null
	Lagging                        int // replies yet to miss that it was merged
	Runs                           []Run
	Interruptions                  []http.HandlerFunc // each answers one API request, in order
	OnGit                          func(*State)       // runs at each request of git's
	Comments                       []string           // on the pull request
	Tokens                         []string           // that the app was given, and that still work
	TokenAge                       time.Duration      // how much of its hour a new one has lost
	APIRequests, APIWrites, Pushes int                // counted by the server
}

// A Server is one repository on an enterprise host, served over TLS on loopback.
// It takes [targettest.WriteToken], [targettest.ReadToken] and the app's tokens.
type Server struct {
	Repo *targettest.Repo // has main checked out, and takes commits
	URL  string           // the repository's
	CA   string           // a PEM file

	mu    sync.Mutex
	state State
}

// New starts a server, until the test ends.
func New(t testing.TB) *Server {
	s := &Server{Repo: targettest.NewRepo(t), state: State{Base: "main"}}
	s.Repo.Git("config", "receive.denyCurrentBranch", "updateInstead")
	s.Repo.Git("symbolic-ref", "refs/pull/"+Pull+"/head", "refs/heads/feature")
	backend := &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Root: "/" + name,
		Env: []string{"GIT_PROJECT_ROOT=" + s.Repo.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "REMOTE_USER=gateway"},
	}
	api := http.NewServeMux()
	const repo = "GET /api/v3/repos/" + name
	api.HandleFunc(repo+"/pulls/"+Pull, s.pull)
	api.HandleFunc("PATCH /api/v3/repos/"+name+"/pulls/"+Pull, s.edit)
	api.HandleFunc("POST /api/v3/repos/"+name+"/issues/"+Pull+"/comments", s.edit)
	api.HandleFunc(repo+"/commits/{sha}/{list}", s.runs)
	mux := http.NewServeMux()
	mux.Handle("/"+name+"/", s.guardGit(backend))
	mux.Handle("/api/", s.guardAPI(api))
	mux.Handle(repo+"/installation", s.asApp(s.installation))
	mux.Handle("POST /api/v3/app/installations/31/access_tokens", s.asApp(s.mint))
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/" + name
	s.CA = targettest.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return s
}

// With lets f read or change the state.
func (s *Server) With(f func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(&s.state)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *State) canWrite(token string) bool {
	return token == targettest.WriteToken || slices.Contains(s.Tokens, token)
}

func (s *Server) guardGit(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		pushes := strings.HasSuffix(r.URL.String(), "git-receive-pack")
		var writer bool
		s.With(func(state *State) {
			writer = state.canWrite(token)
			if state.OnGit != nil {
				state.OnGit(state)
			}
		})
		switch {
		case !writer && token != targettest.ReadToken:
			http.Error(w, "bad credentials", http.StatusUnauthorized)
		case pushes && !writer:
			http.Error(w, "no write access for "+token, http.StatusForbidden)
		default:
			if pushes && r.Method == http.MethodPost {
				s.With(func(state *State) { state.Pushes++ })
			}
			next.ServeHTTP(w, r)
		}
	}
}

func (s *Server) guardAPI(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.state.APIRequests++; r.Method != http.MethodGet {
			s.state.APIWrites++
		}
		token := bearer(r)
		switch {
		case r.Header.Get("X-GitHub-Api-Version") == "" || r.UserAgent() == "":
			http.Error(w, `{"message":"Name an API version and a user agent"}`, http.StatusBadRequest)
		case !s.state.canWrite(token) && token != targettest.ReadToken:
			http.Error(w, fmt.Sprintf(`{"message":"Bad credentials: %s"}`, token), http.StatusUnauthorized)
		case len(s.state.Interruptions) > 0:
			s.state.Interruptions[0](w, r)
			s.state.Interruptions = s.state.Interruptions[1:]
		default:
			next.ServeHTTP(w, r)
		}
	}
}

type object = map[string]any

func reply(w http.ResponseWriter, body object) { _ = json.NewEncoder(w).Encode(body) }

func (s *Server) pull(w http.ResponseWriter, _ *http.Request) {
	state, from := &s.state, name
	if state.Fork {
		from = "stranger/app"
	}
	owner, _, _ := strings.Cut(from, "/")
	merged := s.Repo.Git("rev-list", state.Base+"..feature") == ""
	if merged && state.Lagging > 0 {
		merged, state.Lagging = false, state.Lagging-1
	}
	pr := object{
		"number": json.Number(Pull), "state": "open", "draft": state.Draft, "merged": merged, "mergeable": !state.Conflicts,
		"head": object{"ref": "feature", "label": owner + ":feature", "sha": s.Repo.Tip("feature"), "repo": object{"full_name": from}},
		// As on GitHub, this sha is not the branch's tip.
		"base": object{"ref": state.Base, "sha": s.Repo.Tip("feature~"), "repo": object{"full_name": name}},
	}
	if merged || state.Closed {
		pr["state"], pr["mergeable"] = "closed", nil
	}
	if state.Computing > 0 {
		pr["mergeable"], state.Computing = nil, state.Computing-1
	}
	if state.Stacked {
		pr["stack"] = object{"size": 2, "position": 2}
	}
	reply(w, pr)
}

// edit closes the pull request, or comments on it.
func (s *Server) edit(w http.ResponseWriter, r *http.Request) {
	var change struct{ State, Body string }
	switch {
	case json.NewDecoder(r.Body).Decode(&change) != nil:
		http.Error(w, `{"message":"Problems parsing JSON"}`, http.StatusBadRequest)
	case r.Method == http.MethodPatch:
		s.state.Closed = change.State == "closed"
	default:
		s.state.Comments = append(s.state.Comments, change.Body)
	}
}

func (r Run) on(sha string) object {
	if r.App == 0 {
		return object{"id": r.ID, "context": r.Name, "state": r.State}
	}
	run := object{"id": r.ID, "name": r.Name, "app": object{"id": r.App}, "head_sha": sha, "status": r.State}
	if r.State != "queued" && r.State != "in_progress" {
		run["status"], run["conclusion"] = "completed", r.State
	}
	if r.Start != "" {
		run["started_at"] = r.Start
	}
	return run
}

func (s *Server) runs(w http.ResponseWriter, r *http.Request) {
	sha, list := r.PathValue("sha"), r.PathValue("list")
	member := map[string]string{"check-runs": "check_runs", "status": "statuses"}[list]
	all := []object{}
	for _, run := range s.state.Runs {
		if (run.App == 0) == (list == "status") {
			all = append(all, run.on(sha))
		}
	}
	page, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
	end := min(page*PageSize, len(all))
	if end < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<https://%s/api/v3/repositories/1/commits/%s/%s?page=%d>; rel="next"`, r.Host, sha, list, page+1))
	}
	reply(w, object{"total_count": len(all), member: all[min((page-1)*PageSize, end):end]})
}
