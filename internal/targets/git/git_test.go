package git

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func driver(t *testing.T, remotes ...Remote) *Driver {
	t.Helper()
	home := filepath.Join(t.TempDir(), "it's a 100% odd: home")
	d, err := New(remotes, home, filepath.Join(home, "cache"))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func merge(repo, base, head string) map[string]string {
	return map[string]string{"repo": repo, "base": base, "head": head}
}

func propose(t *testing.T, r Remote) *targettest.Action {
	t.Helper()
	return targettest.MustPropose(t, driver(t, r), Tool(), merge(r.Repo, "main", "feature"))
}

func arguments(t *testing.T, a *targettest.Action) (m map[string]string) {
	t.Helper()
	if err := json.Unmarshal(a.Arguments, &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func hook(t *testing.T, bare *targettest.Repo, name, script string) {
	targettest.WriteFile(t, filepath.Join(bare.Dir, "hooks", name), "#!/bin/sh\n"+script+"\n")
}

func TestMerge(t *testing.T) {
	for name, create := range map[string]func(*testing.T) *targettest.Repo{
		"bare":        func(t *testing.T) *targettest.Repo { return targettest.NewRepo(t).Bare() },
		"checked out": func(t *testing.T) *targettest.Repo { return targettest.NewRepo(t) },
		"sha256":      func(t *testing.T) *targettest.Repo { return targettest.NewRepo(t, "--object-format=sha256") },
		"shallow": func(t *testing.T) *targettest.Repo {
			full := targettest.NewRepo(t)
			full.Git("branch", "--force", "feature")
			full.Commit("feature", "feature.txt", "a feature\n")
			shallow := full.Bare()
			targettest.WriteFile(t, filepath.Join(shallow.Dir, "shallow"), full.Tip("main")+"\n")
			return shallow
		},
	} {
		t.Run(name, func(t *testing.T) {
			repo := create(t)
			base, head, config := repo.Tip("main"), repo.Tip("feature"), repo.Git("config", "--local", "--list")
			a := propose(t, Remote{Repo: repo.Dir})
			a.Driver = driver(t, Remote{Repo: repo.Dir}) // a gateway shares nothing with the actor
			w := a.Prepare()
			if a.Confirmed() || repo.Tip("main") != base {
				t.Fatal("merged before the write")
			}
			a.Send(w, gateway.Acknowledged)
			want := strings.Join([]string{a.Fields["merge_commit"], a.Fields["tree"], base, head}, " ")
			if got := repo.Git("log", "-1", "--format=%H %T %P", "main"); got != want {
				t.Errorf("main is %s, want %s", got, want)
			}
			if !strings.Contains(repo.Git("log", "-1", "--format=%B", "main"), a.Nonce) {
				t.Error("the message lacks the nonce")
			}
			if !a.Confirmed() {
				t.Error("not confirmed")
			}
			if repo.Git("config", "--local", "--list") != config {
				t.Error("the repository's configuration changed")
			}
			if strings.Contains(config, "bare=false") && repo.Git("status", "--porcelain") != "" {
				t.Error("the work tree is out of step")
			}
			repo.Git("fsck", "--strict")
			targettest.WantReason(t, a.Refusal(), AlreadyMerged)
		})
	}
}

func TestPlanRefuses(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Git("branch", "old", "main~")
	repo.Git("branch", "clash", "main~")
	repo.Commit("clash", "main.txt", "otherwise\n")
	repo.Git("branch", "orphan", repo.Git("commit-tree", "-m", "alone", "main^{tree}"))
	repo.Git("branch", "x/refs/heads/ghost", "feature")
	repo.Git("tag", "v1", "feature")
	gone := filepath.Join(t.TempDir(), "gone")
	d := driver(t, Remote{Repo: repo.Dir}, Remote{Repo: gone})
	for _, c := range []struct {
		args   map[string]string
		reason attest.Reason
		says   string
	}{
		{merge(repo.Dir, "main", "clash"), MergeConflict, "main.txt"},
		{merge(repo.Dir, "main", "orphan"), MergeConflict, "in common"},
		{merge(repo.Dir, "main", "old"), AlreadyMerged, "already merged"},
		{merge(repo.Dir, "main", "main"), AlreadyMerged, "already merged"},
		{merge(repo.Dir, "main", "ghost"), UnknownBranch, `"ghost"`},
		{merge(repo.Dir, "main", "v1"), UnknownBranch, `"v1"`},
		{merge(repo.Dir, "trunk", "feature"), UnknownBranch, `"trunk"`},
		{merge(repo.Dir, "main", "--all"), attest.BadInput, "name of a branch"},
		{merge(repo.Dir, "main:other", "feature"), attest.BadInput, "name of a branch"},
		{merge(repo.Dir, "main", "feature~1"), attest.BadInput, "name of a branch"},
		{merge(repo.Dir, "main", "f*"), attest.BadInput, "name of a branch"},
		{merge(repo.Dir, "main", ""), attest.BadInput, "--arg head="},
		{merge(repo.Bare().Dir, "main", "feature"), attest.TargetNotListed, "not listed"},
		{merge(gone, "main", "feature"), attest.Unavailable, "cannot read"},
		{map[string]string{"repo": repo.Dir, "base": "main", "head": "feature", "tree": repo.Tip("main^{tree}")}, attest.ArgumentsMismatch, "tree"},
		{map[string]string{"force": "yes"}, attest.BadInput, `"force" is unknown`},
	} {
		_, err := targettest.Propose(t, d, Tool(), c.args)
		if attest.ReasonOf(err) != c.reason || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%v: got %s (%v), want %s with %q", c.args, attest.ReasonOf(err), err, c.reason, c.says)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(d.cache, "scratch")); len(left) > 0 {
		t.Errorf("%d workspaces were left behind", len(left))
	}
	results := map[string]error{}
	for _, f := range d.Check(t.Context()) {
		results[f.Name] = f.Err
	}
	if len(results) < 2 || results[repo.Dir] != nil || results[gone] == nil {
		t.Errorf("Check gives %v", results)
	}
}

func TestPrepareChecksEveryArgument(t *testing.T) {
	repo := targettest.NewRepo(t)
	a := propose(t, Remote{Repo: repo.Dir})
	other := repo.Tip("main~")
	for _, c := range []struct {
		name, value string
		reason      attest.Reason
	}{
		{"diff", "+ nothing much\n", attest.ArgumentsMismatch},
		{"diff", "", attest.ArgumentsMismatch},
		{"diff", strings.Replace(arguments(t, a)["diff"], "author Test", "author Boss", 1), attest.ArgumentsMismatch},
		{"tree", repo.Tip("main^{tree}"), attest.ArgumentsMismatch},
		{"merge_commit", other, attest.ArgumentsMismatch},
		{"base_commit", "", attest.ArgumentsMismatch},
		{"base_commit", other, BaseMoved},
		{"head_commit", other, HeadMoved},
		{"repo", repo.Dir + "/", attest.TargetNotListed},
		{"note", "harmless", attest.BadInput},
	} {
		args, altered := arguments(t, a), *a
		args[c.name] = c.value
		altered.Arguments, _ = targets.Encode(args)
		targettest.WantReason(t, altered.Refusal(), c.reason)
	}
	a.Nonce = format.Nonce()
	targettest.WantReason(t, a.Refusal(), attest.ArgumentsMismatch)
}

func TestChangesAfterProposal(t *testing.T) {
	repo := targettest.NewRepo(t)
	a := propose(t, Remote{Repo: repo.Dir})
	targettest.WriteFile(t, filepath.Join(repo.Dir, "README"), "unsaved\n")
	targettest.WantReason(t, a.Refusal(), WorkTreeDirty)
	repo.Git("stash")
	w := a.Prepare()

	repo.Commit("main", "later", "")
	moved := repo.Tip("main")
	targettest.WantReason(t, a.Refusal(), BaseMoved)
	if result := a.Send(w, gateway.Rejected); result.Reason != BaseMoved || repo.Tip("main") != moved || a.Confirmed() {
		t.Errorf("after the base moved: %+v", result)
	}

	// A plain push would go through here, as a fast-forward.
	repo.Git("reset", "--hard", "main~2")
	if result := a.Send(w, gateway.Rejected); result.Reason != BaseMoved {
		t.Errorf("after the base went back: %+v", result)
	}
	repo.Commit("feature", "later", "")
	targettest.WantReason(t, a.Refusal(), HeadMoved)
}

func TestDispatch(t *testing.T) {
	source := targettest.NewRepo(t)
	const unquarantine = "unset GIT_QUARANTINE_PATH; "
	for _, c := range []struct {
		name, hook, script string
		dispatch           gateway.Dispatch
		reason             attest.Reason
		landed             bool
	}{
		{"refused", "pre-receive", "exit 1", gateway.Rejected, attest.TargetRefused, false},
		{"moved during the push", "pre-receive", unquarantine + "git update-ref refs/heads/main main~", gateway.Rejected, BaseMoved, false},
		{"server dies before", "pre-receive", "kill -9 $PPID", gateway.DispatchUnknown, "", false},
		{"server dies after", "reference-transaction", `[ "$1" != committed ] || kill -9 $PPID`, gateway.DispatchUnknown, "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			repo := source.Bare()
			hook(t, repo, c.hook, c.script)
			a := propose(t, Remote{Repo: repo.Dir})
			if result := a.Send(a.Prepare(), c.dispatch); result.Reason != c.reason || a.Confirmed() != c.landed {
				t.Errorf("got %+v, confirmed %v", result, a.Confirmed())
			}
		})
	}
	a := propose(t, Remote{Repo: source.Dir})
	w := a.Prepare()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if result := w.Send(ended); result.Dispatch != gateway.NotSent || a.Confirmed() {
		t.Errorf("with no time left: %+v", result)
	}
	a.Send(w, gateway.Acknowledged)
	a.Send(w, gateway.Acknowledged) // it finds its own commit,
	source.Commit("main", "later", "")
	a.Send(w, gateway.Acknowledged) // also below a later one
}

func TestLostRaceLeavesTheWorkTreeInStep(t *testing.T) {
	repo := targettest.NewRepo(t)
	rival := repo.Git("commit-tree", "-m", "rival", "-p", "main", "main^{tree}")
	targettest.WriteFile(t, filepath.Join(repo.Dir, ".git", "hooks", "update"), "#!/bin/sh\ngit update-ref refs/heads/main "+rival+"\n")
	a := propose(t, Remote{Repo: repo.Dir})
	result := a.Send(a.Prepare(), gateway.Rejected)
	if status := repo.Git("status", "--porcelain"); result.Reason != BaseMoved || repo.Tip("main") != rival || status != "" {
		t.Errorf("%+v leaves %q", result, status)
	}
}

func TestReadGoesByAncestry(t *testing.T) {
	repo := targettest.NewRepo(t)
	a := propose(t, Remote{Repo: repo.Dir})
	a.Send(a.Prepare(), gateway.Acknowledged)
	repo.Git("reset", "--hard", repo.Git("commit-tree", "-m", "second parent", "-p", "main~", "-p", "main", "main^{tree}"))
	if !a.Confirmed() {
		t.Error("not confirmed off the first-parent line")
	}
	repo.Git("reset", "--hard", a.Fields["base_commit"])
	if a.Confirmed() {
		t.Error("confirmed by a commit that is only in the cache")
	}
	repo.Git("branch", "--move", "main", "trunk")
	if a.Confirmed() {
		t.Error("confirmed with no such branch")
	}
	a.Fields["merge_commit"] = "HEAD"
	_, err := a.Driver.Read(t.Context(), a.Query())
	targettest.WantReason(t, err, attest.BadInput)
}

func TestUserSettingsChangeNothing(t *testing.T) {
	repo := targettest.NewRepo(t)
	a := propose(t, Remote{Repo: repo.Dir})
	home := t.TempDir()
	targettest.WriteFile(t, filepath.Join(home, "hooks", "pre-push"), "#!/bin/sh\nexit 1\n")
	targettest.WriteFile(t, filepath.Join(home, "hooks", "pre-receive"), "#!/bin/sh\nexit 1\n")
	config := targettest.WriteFile(t, filepath.Join(home, ".gitconfig"), fmt.Sprintf(
		"[core]\nhooksPath = %s/hooks\n[diff]\nnoprefix\n[url %q]\ninsteadOf = %s\n", home, home, repo.Dir))
	for name, value := range map[string]string{
		"HOME": home, "GIT_CONFIG_GLOBAL": config, "GIT_DIR": home, "GIT_NAMESPACE": "other",
		"GIT_DIFF_OPTS": "-u0", "GIT_EXTERNAL_DIFF": "true", "GIT_AUTHOR_NAME": "Someone", "TZ": "Asia/Tokyo",
	} {
		t.Setenv(name, value)
	}
	a.Driver = driver(t, Remote{Repo: repo.Dir})
	a.Send(a.Prepare(), gateway.Acknowledged)
	if repo.Tip("main") != a.Fields["merge_commit"] {
		t.Error("main is not at the merge commit")
	}
}

func TestSixteenMergesShareOneCache(t *testing.T) {
	repo := targettest.NewRepo(t).Bare()
	d := driver(t, Remote{Repo: repo.Dir})
	actions, writes := make([]*targettest.Action, 16), make([]gateway.Write, 16)
	var wg sync.WaitGroup
	for i := range actions {
		wg.Go(func() {
			var err error
			if actions[i], err = targettest.Propose(t, d, Tool(), merge(repo.Dir, "main", "feature")); err == nil {
				writes[i], err = d.Prepare(t.Context(), &actions[i].Call)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); t.Failed() {
		return
	}
	results := make([]gateway.Result, 16)
	for i, w := range writes {
		wg.Go(func() {
			defer w.Close()
			results[i] = w.Send(t.Context())
		})
	}
	wg.Wait()
	won := 0
	for i, result := range results {
		if landed := repo.Tip("main") == actions[i].Fields["merge_commit"]; landed && result.Dispatch == gateway.Acknowledged {
			won++
		} else if landed || result.Dispatch != gateway.Rejected {
			t.Errorf("landed %v with %+v", landed, result)
		}
	}
	if won != 1 {
		t.Errorf("%d pushes won", won)
	}
}

func TestCacheStaysSmall(t *testing.T) {
	repo := targettest.NewRepo(t)
	a := propose(t, Remote{Repo: repo.Dir})
	a.Send(a.Prepare(), gateway.Acknowledged)
	for range packsBeforeGC + 1 {
		repo.Git("commit", "--allow-empty", "--message=More")
		if !a.Confirmed() {
			t.Fatal("not confirmed")
		}
	}
	stores, _ := os.ReadDir(filepath.Join(a.Driver.(*Driver).cache, "git"))
	files, err := os.ReadDir(filepath.Join(a.Driver.(*Driver).cache, "git", stores[0].Name(), "pack"))
	if err != nil || len(files) > 2*packsBeforeGC {
		t.Errorf("%d files, %v", len(files), err)
	}
}

func TestNormalize(t *testing.T) {
	here, _ := os.Getwd()
	for repo, want := range map[string]string{
		"a/../b/":                          filepath.Join(here, "b"),
		"./x:y":                            filepath.Join(here, "x:y"),
		"/srv/app/.git":                    "/srv/app",
		"file:///srv/my%20app.git/":        "/srv/my app.git",
		"HTTPS://Git.Example:443/A/b.git/": "https://git.example/A/b.git",
		"http://127.0.0.1:3000/a/b":        "http://127.0.0.1:3000/a/b",
		"git@Git.Example:A/b.git":          "git@git.example:A/b.git",
		"ssh://git@Git.Example:2222/a":     "ssh://git@git.example:2222/a",
		"ssh://[::1]/a":                    "ssh://[::1]/a",
	} {
		got, err := Normalize(repo)
		if again, _ := Normalize(got); err != nil || got != want || again != got {
			t.Errorf("Normalize(%q) = %q, %v; want %q", repo, got, err, want)
		}
	}
	for _, repo := range []string{
		"", "--upload-pack=x", "ext::x", "fd::3", "::x", "helper://host/a", "git://git.example/a", "http://git.example/a",
		"ssh://-option/a", "ssh://-user@host/a", "user@-option:a", "host:-option", "a\nb", "file://host/a",
		"https://CANARY@git.example/a", "https://u:CANARY@git.example/a", "ssh://u:CANARY@git.example/a",
		"https://git.example/a?token=CANARY", "u:CANARY@git.example:a", "https://u:CANARY%@git.example/a",
	} {
		if got, err := Normalize(repo); err == nil || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("Normalize(%q) = %q, %v", repo, got, err)
		}
	}
}
