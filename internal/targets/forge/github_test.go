package forge

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/githubtest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

type State = githubtest.State

const strict = `{"checks":[{"name":"test"}],"statuses":["deploy/preview"]}`

// green has the required runs on the second page, behind others that failed.
func green(s *State) {
	*s = State{Base: "main", Runs: []githubtest.Run{
		{Name: "test", App: actionsApp, State: "success"}, {Name: "deploy/preview", State: "success"},
		{Name: "lint", App: actionsApp, State: "failure"}, {Name: "test", App: 99, State: "failure"},
		{Name: "coverage", State: "error"}, {Name: "test", State: "pending"},
	}}
	slices.Reverse(s.Runs)
}

func lastCheck(s *State) *githubtest.Run  { return &s.Runs[len(s.Runs)-1] }
func lastStatus(s *State) *githubtest.Run { return &s.Runs[len(s.Runs)-2] }

// driver returns one that notes its waits and takes no time over them.
func driver(t *testing.T, r Repo, token string) (*Driver, *[]time.Duration) {
	t.Helper()
	return driverOf(t, github{}, r, token)
}

func driverOf(t *testing.T, f forge, r Repo, token string) (*Driver, *[]time.Duration) {
	t.Helper()
	home := t.TempDir()
	if token != "" {
		r.Token = targets.Secret{File: targettest.WriteFile(t, home+"/token", token+"\n")}
	}
	d, err := newDriver(f, []Repo{r}, targets.Folders{Home: home, Cache: home})
	if err != nil {
		t.Fatal(err)
	}
	var waits []time.Duration
	d.sleep = func(_ context.Context, wait time.Duration) error {
		waits = append(waits, wait)
		return nil
	}
	return d, &waits
}

func tool(t *testing.T, section targets.Section, spec string) format.Tool {
	t.Helper()
	tool, err := section.Kind().Define([]byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	tool.Target.Spec = format.Object(spec)
	return tool
}

func start(t *testing.T, spec string) (*githubtest.Server, *targettest.Action, *[]time.Duration) {
	t.Helper()
	s := githubtest.New(t)
	s.With(green)
	d, waits := driver(t, Repo{Repo: s.URL, CA: s.CA}, targettest.WriteToken)
	return s, targettest.MustPropose(t, d, tool(t, GitHub{}, spec), map[string]any{"repo": s.URL + ".git", "pull": 7}), waits
}

func TestMerge(t *testing.T) {
	s, a, waits := start(t, strict)
	if a.Fields["base_commit"] != s.Repo.Tip("main") || a.Fields["head"] != "feature" || a.Fields["checks"] != `check "test" of app 15368, status "deploy/preview"` {
		t.Errorf("fields are %v", a.Fields)
	}
	s.With(func(s *State) { s.Computing, s.Lagging = 2, 1 })
	w := a.Prepare()
	if len(*waits) != 2 {
		t.Errorf("waited %v for mergeable", *waits)
	}
	a.Driver, _ = driver(t, Repo{Repo: s.URL, CA: s.CA}, targettest.ReadToken)
	if a.Confirmed() {
		t.Fatal("confirmed before the write")
	}
	if result := a.Send(a.Prepare(), gateway.DispatchUnknown); strings.Contains(result.Message, "CANARY") || a.Confirmed() {
		t.Errorf("a push with the probe's token: %+v", result)
	}
	a.Send(w, gateway.Acknowledged)
	if !a.Confirmed() || s.Repo.Tip("main") != a.Fields["merge_commit"] {
		t.Error("not merged")
	}
	targettest.WantReason(t, a.Refusal(), git.AlreadyMerged)
	s.With(func(s *State) {
		if s.Lagging = 100; s.Pushes != 1 || s.APIWrites != 0 {
			t.Errorf("%d pushes and %d API writes", s.Pushes, s.APIWrites)
		}
	})
	if a.Confirmed() {
		t.Error("confirmed while the pull request is open")
	}
}

func TestAnotherMergeConfirmsNothing(t *testing.T) {
	s, a, _ := start(t, strict)
	w := a.Prepare()
	s.Repo.Git("merge", "--no-edit", "feature")
	if result := a.Send(w, gateway.Rejected); result.Reason != git.BaseMoved || a.Confirmed() {
		t.Errorf("got %+v", result)
	}
}

func TestRefusals(t *testing.T) {
	s, a, _ := start(t, strict)
	s.Repo.Git("branch", "release", "main")
	for _, c := range []struct {
		change func(*State)
		reason attest.Reason
	}{
		{func(s *State) { s.Closed = true }, PullClosed},
		{func(s *State) { s.Draft = true }, PullDraft},
		{func(s *State) { s.Stacked = true }, PullStacked},
		{func(s *State) { s.Fork = true }, PullFromFork},
		{func(s *State) { s.Conflicts = true }, git.MergeConflict},
		{func(s *State) { s.Computing = 100 }, attest.Unavailable},
		{func(s *State) { s.Base = "release" }, attest.ArgumentsMismatch},
		{func(s *State) { s.Runs = nil }, ChecksPending},
		{func(s *State) { lastCheck(s).State = "in_progress" }, ChecksPending},
		{func(s *State) { lastCheck(s).App = 99 }, ChecksPending},
		{func(s *State) { lastCheck(s).App = 0 }, ChecksPending},
		{func(s *State) { lastCheck(s).State = "skipped" }, ChecksFailed},
		{func(s *State) { lastCheck(s).State = "newfangled" }, ChecksFailed},
		{func(s *State) { s.Runs[2].App = actionsApp }, ChecksFailed}, // one of two, and neither is newer
		{func(s *State) { lastStatus(s).State = "pending" }, ChecksPending},
		{func(s *State) { lastStatus(s).State = "error" }, ChecksFailed},
	} {
		s.With(green)
		s.With(c.change)
		err := a.Refusal()
		if targettest.WantReason(t, err, c.reason); (attest.ExitCode(err) == 3) != (c.reason == ChecksPending) {
			t.Errorf("%v exits %d", err, attest.ExitCode(err))
		}
	}
	s.With(green)
	for _, c := range [][2]string{{`of app 15368`, `of app 99`}, {a.Fields["tree"], ""}, {`"head":"feature"`, `"head":""`}} {
		altered := *a
		altered.Arguments = []byte(strings.Replace(string(a.Arguments), c[0], c[1], 1))
		targettest.WantReason(t, altered.Refusal(), attest.ArgumentsMismatch)
	}
	s.Repo.Commit("main", "later", "")
	targettest.WantReason(t, a.Refusal(), git.BaseMoved)
	s.Repo.Commit("feature", "later", "")
	targettest.WantReason(t, a.Refusal(), git.HeadMoved)

	for _, c := range []struct {
		repo, pull string
		reason     attest.Reason
	}{
		{s.URL, "8", attest.NotFound}, {s.URL, "07", attest.BadInput}, {s.URL, "7/merge", attest.BadInput},
		{s.URL + "2", "7", attest.TargetNotListed}, {s.URL + "/pull/7", "7", attest.BadInput},
	} {
		_, err := targettest.Propose(t, a.Driver, a.Definition, map[string]string{"repo": c.repo, "pull": c.pull})
		targettest.WantReason(t, err, c.reason)
	}
	a.Driver, _ = driver(t, Repo{Repo: s.URL, CA: s.CA}, "CANARY-expired")
	if err := a.Refusal(); attest.ReasonOf(err) != attest.Unavailable || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("with a bad token: %v", err)
	}
}

func TestNewestRunDecides(t *testing.T) {
	t.Parallel()
	s := githubtest.New(t)
	d, _ := driver(t, Repo{Repo: s.URL, CA: s.CA}, targettest.ReadToken)
	type runs = []githubtest.Run
	const early, late = "2026-01-01T10:00:00Z", "2026-01-01T11:00:00Z"
	for _, c := range []struct {
		runs   runs
		reason attest.Reason
	}{
		{runs{{ID: 1, State: "cancelled"}, {ID: 2, State: "failure"}, {ID: 3, State: "success"}}, ""},
		{runs{{ID: 1, State: "success"}, {ID: 2, State: "success"}, {ID: 3, State: "failure"}}, ChecksFailed},
		{runs{{ID: 1, State: "in_progress", Start: early}, {ID: 2, State: "success", Start: late}}, ""},
		{runs{{ID: 1, State: "success", Start: early}, {ID: 2, State: "queued"}}, ChecksPending},
		{runs{{ID: 1, State: "failure", Start: early}, {ID: 2, State: "queued"}}, ChecksPending},
		{runs{{ID: 1, State: "failure", Start: early}, {ID: 2, State: "success", Start: early}}, ""},
		{runs{{ID: 1, State: "failure"}, {ID: 1, State: "success"}}, ChecksFailed},
		// The first was started again.
		{runs{{ID: 1, State: "in_progress", Start: late}, {ID: 2, State: "success", Start: early}}, ChecksPending},
		{runs{{ID: 1, State: "success", Start: late}, {ID: 2, State: "failure", Start: early}}, ChecksFailed},
	} {
		for app, required := range map[int64]*spec{actionsApp: {Checks: []check{{"test", actionsApp}}}, 0: {Statuses: []string{"test"}}} {
			if app == 0 && c.runs[0].Start == late {
				continue // a status is never changed
			}
			all := runs{{ID: 8, Name: "test", App: 99, State: "success"}, {ID: 9, Name: "other", App: app, State: "success"}}
			for _, r := range c.runs {
				r.Name, r.App = "test", app
				all = append(all, r)
			}
			for range 2 {
				slices.Reverse(all)
				s.With(func(s *State) { s.Runs = all })
				if err := testenv.Must(d.open(required, s.URL, githubtest.Pull)).passed(t.Context(), "c0ffee"); attest.ReasonOf(err) != c.reason {
					t.Errorf("%v gives %v, want %q", all, err, c.reason)
				}
			}
		}
	}
}

func TestForkIsNamedAsOne(t *testing.T) {
	s, a, _ := start(t, `{"forks":true}`)
	s.With(func(s *State) { s.Fork = true })
	a = targettest.MustPropose(t, a.Driver, a.Definition, map[string]string{"repo": s.URL, "pull": githubtest.Pull})
	if a.Send(a.Prepare(), gateway.Acknowledged); a.Fields["head"] != "stranger:feature" || a.Fields["checks"] != "none" || !a.Confirmed() {
		t.Errorf("fields are %v", a.Fields)
	}
}

func TestRateLimits(t *testing.T) {
	s, a, waits := start(t, `{}`)
	answer := func(status int, headers ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			w.WriteHeader(status)
		}
	}
	reset := func(in time.Duration) http.HandlerFunc {
		return answer(403, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(in).Unix(), 10))
	}
	soon := answer(429, "Retry-After", "3")
	for _, c := range []struct {
		answers []http.HandlerFunc
		waits   []time.Duration
		says    string
	}{
		{[]http.HandlerFunc{soon, reset(-time.Minute)}, []time.Duration{3 * time.Second, time.Second}, ""},
		{slices.Repeat([]http.HandlerFunc{soon}, 100), slices.Repeat([]time.Duration{3 * time.Second}, tries-1), "rate limit"},
		{[]http.HandlerFunc{reset(time.Hour)}, nil, "rate limit"},
		{[]http.HandlerFunc{answer(429)}, nil, "try again in 1m0s"},
		{[]http.HandlerFunc{answer(403)}, nil, "cannot read"},
		{[]http.HandlerFunc{answer(200)}, nil, "empty"},
		{[]http.HandlerFunc{answer(301, "Location", "/api/v3/repos/acme/app/pulls/7")}, nil, "cannot read"},
	} {
		*waits = nil
		s.With(func(s *State) { s.Interruptions = c.answers })
		err := a.Refusal()
		if !slices.Equal(*waits, c.waits) || (err == nil) != (c.says == "") || err != nil && (attest.ExitCode(err) != 6 || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("waited %v and got %v; want %v and %q", *waits, err, c.waits, c.says)
		}
	}
}

func TestPublicHostDefaults(t *testing.T) {
	d, _ := driver(t, Repo{Repo: "acme/app"}, "unused")
	if r := d.repos["https://github.com/acme/app"]; r.API != "https://api.github.com" {
		t.Errorf("repositories are %v", d.repos)
	}
}
