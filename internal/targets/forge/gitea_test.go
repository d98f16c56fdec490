//go:build unix

package forge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/testkit/giteatest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

// A site is a repository on a real Gitea, with a clone of it.
type site struct {
	*giteatest.Server
	*targettest.Repo
	url            string
	gateway, probe *Driver
}

func newSite(t *testing.T) *site {
	s := &site{Server: giteatest.Start(t), Repo: targettest.NewRepo(t)}
	s.url = s.URL + "/acme/app"
	s.Call("POST", "/user/repos", `{"name":"app","private":true}`, nil)
	s.gateway, _ = driverOf(t, gitea{}, Repo{Repo: s.url}, s.Token("write:repository,write:issue"))
	s.probe, _ = driverOf(t, gitea{}, Repo{Repo: s.url}, s.Token("read:repository"))
	return s
}

func (s *site) push(refs ...string) {
	s.Git(append([]string{"-c", "http.extraHeader=Authorization: token " + s.Admin, "push", s.url}, refs...)...)
}

func (s *site) send(method, path, body string, args ...any) {
	s.Call(method, "/repos/acme/app"+path, fmt.Sprintf(body, args...), nil)
}

func (s *site) report(branch, context, state string) {
	s.send("POST", "/statuses/"+s.Tip(branch), `{"context":%q,"state":%q}`, context, state)
}

// shown returns a pull request's state, and the commit that is said to have merged it.
func (s *site) shown(number int) (state, commit string) {
	var pr struct {
		State  string
		Merged bool
		Commit string `json:"merge_commit_sha"`
	}
	s.Call("GET", fmt.Sprint("/repos/acme/app/pulls/", number), "", &pr)
	return stateOf(pr.Merged, pr.State), pr.Commit
}

func (s *site) confirms(a *targettest.Action) bool {
	observed := *a
	observed.Driver = s.probe
	return observed.Confirmed()
}

// land closes its write at once, which ends its turn in the queue.
func land(a *targettest.Action) gateway.Result {
	w := a.Prepare()
	defer w.Close()
	return a.Send(w, gateway.Acknowledged)
}

func TestGitea(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	branches := []string{"feature", "second", "third", "squashed", "rebased"}
	for _, branch := range branches[1:] {
		s.Git("branch", branch)
		s.Commit(branch, branch, "text\n")
	}
	s.push(append([]string{"main"}, branches...)...)
	for repo := (struct{ Empty bool }{true}); repo.Empty; time.Sleep(50 * time.Millisecond) { // Gitea takes in a push a moment later
		s.Call("GET", "/repos/acme/app", "", &repo)
	}
	for _, branch := range branches {
		s.send("POST", "/pulls", `{"base":"main","head":%q,"title":"Add %[1]s"}`, branch)
	}
	propose := func(spec string, number int) (*targettest.Action, error) {
		return targettest.Propose(t, s.gateway, tool(t, Gitea{}, spec), map[string]any{"repo": s.url, "pull": number})
	}
	must := func(a *targettest.Action, err error) *targettest.Action {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	refused := func(spec string, number int, reason attest.Reason) {
		t.Helper()
		_, err := propose(spec, number)
		targettest.WantReason(t, err, reason)
	}

	// The newest status decides, on whichever page it is.
	const tested = `{"statuses":["test"]}`
	refused(tested, 1, ChecksPending)
	s.report("feature", "test", "failure")
	refused(tested, 1, ChecksFailed)
	s.report("feature", "test", "success")
	for i := range giteatest.PageSize {
		s.report("feature", fmt.Sprint("other ", i), "failure")
	}
	a := must(propose(tested, 1))
	s.report("feature", "test", "pending")
	targettest.WantReason(t, a.Refusal(), ChecksPending)
	s.report("feature", "test", "success")

	// These two are proposed now, and land on a base that has moved.
	squashed, rebased := must(propose(`{"queue":true,"method":"squash"}`, 4)), must(propose(`{"queue":true,"method":"rebase"}`, 5))

	// Where Gitea will not mark it, the merge is confirmed all the same.
	s.send("PATCH", "", `{"has_pull_requests":true,"allow_manual_merge":false,"autodetect_manual_merge":false}`)
	result := land(a)
	if state, _ := s.shown(1); state != open || !s.confirms(a) || !strings.Contains(result.Message, "allow manual merges") {
		t.Errorf("it is %s after %+v", state, result)
	}
	result = land(squashed)
	if state, _ := s.shown(4); state != closed || !s.confirms(squashed) || !strings.HasSuffix(result.Message, "is closed") {
		t.Errorf("it is %s after %+v", state, result)
	}

	s.send("PATCH", "", `{"has_pull_requests":true,"allow_manual_merge":true}`)
	result = land(rebased)
	if state, _ := s.shown(5); state != merged || !s.confirms(rebased) {
		t.Errorf("it is %s after %+v", state, result)
	}
	a = must(propose(`{}`, 2))
	result = land(a)
	if state, commit := s.shown(2); state != merged || commit != a.Fields["merge_commit"] || !s.confirms(a) {
		t.Errorf("it is %s by %q after %+v", state, commit, result)
	}

	// Gitea's word confirms nothing.
	a = must(propose(`{}`, 3))
	s.send("PATCH", "/pulls/3", `{"title":"WIP: Add third"}`)
	targettest.WantReason(t, a.Refusal(), PullDraft)
	s.send("POST", "/pulls/3/merge", `{"Do":"manually-merged","MergeCommitID":%q}`, s.Tip("main"))
	if state, _ := s.shown(3); state != merged || s.confirms(a) {
		t.Errorf("it is %s, and nothing has landed", state)
	}

	s.push("-o", "topic=patch", "third:refs/for/main")
	refused(`{}`, 6, PullFromFork)
	if a = must(propose(`{"forks":true}`, 6)); a.Fields["head"] != "acme:refs/pull/6/head" {
		t.Errorf("fields are %v", a.Fields)
	}
	s.send("PATCH", "/pulls/6", `{"state":"closed"}`)
	targettest.WantReason(t, a.Refusal(), PullClosed)
	refused(`{}`, 99, attest.NotFound)
}
