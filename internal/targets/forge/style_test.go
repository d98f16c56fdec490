package forge

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/githubtest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestQueueLandsSignedOnAMovedBase(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	signers := targettest.WriteFile(t, dir+"/signers", "bot@example.com "+string(testenv.ReadFile(t, dir, "key.pub")))
	signing := git.Signing{SigningKey: targets.Secret{File: dir + "/key"}, Committer: "Bot <bot@example.com>"}
	for method, subject := range map[git.Method]string{
		git.MergeCommit: "Merge pull request #7 from feature", git.Squash: "Change feature (#7)", git.Rebase: "Change feature",
	} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			s := githubtest.New(t)
			d, _ := driver(t, Repo{Repo: s.URL, CA: s.CA, Signing: signing}, targettest.WriteToken)
			a := targettest.MustPropose(t, d, tool(t, GitHub{}, fmt.Sprintf(`{"queue":true,"method":%q}`, method)), map[string]any{"repo": s.URL, "pull": 7})
			s.Repo.Commit("main", "later", "")
			s.With(func(s *State) { s.Computing = 100 })
			if a.Confirmed() {
				t.Fatal("confirmed before the write")
			}
			result := a.Send(a.Prepare(), gateway.Acknowledged)
			got := s.Repo.Git("-c", "gpg.ssh.allowedSignersFile="+signers, "log", "-1", "--format=%G? %ce %s", "main")
			if got != "G bot@example.com "+subject || !a.Confirmed() {
				t.Errorf("main is at %q after %+v", got, result)
			}
			tip, rewritten := s.Repo.Tip("main"), method != git.MergeCommit
			s.With(func(s *State) {
				if s.Closed != rewritten || strings.Contains(fmt.Sprint(s.Comments), tip) != rewritten {
					t.Errorf("closed: %v, with %q, after %+v", s.Closed, s.Comments, result)
				}
			})
		})
	}
}

func TestAllIsReadAgainAtTheTurn(t *testing.T) {
	t.Parallel()
	s, a, _ := start(t, `{"queue":true,"checks":[{"name":"test"}]}`)
	for reason, change := range map[attest.Reason]func(*State){
		ChecksFailed: func(s *State) { lastCheck(s).State = "failure" },
		PullClosed:   func(s *State) { s.Closed = true },
	} {
		s.With(green)
		s.With(func(s *State) { s.OnGit = change }) // which is once the merge has its turn
		targettest.WantReason(t, a.Refusal(), reason)
	}
}

func TestSquashStandsThoughItsPullStaysOpen(t *testing.T) {
	t.Parallel()
	for says, meanwhile := range map[string]func(*githubtest.Server){
		"has changed": func(s *githubtest.Server) { s.Repo.Commit("feature", "more", "work\n") },
		"by hand": func(s *githubtest.Server) {
			echo := func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, fmt.Sprintf(`{"message":%q}`, r.Header.Get("Authorization")), http.StatusBadGateway)
			}
			s.With(func(s *State) { s.Interruptions = []http.HandlerFunc{echo} })
		},
	} {
		s, a, _ := start(t, `{"method":"squash"}`)
		w := a.Prepare()
		meanwhile(s)
		if result := a.Send(w, gateway.Acknowledged); !strings.Contains(result.Message, says) || strings.Contains(result.Message, "CANARY") || !a.Confirmed() {
			t.Errorf("got %+v, want %q", result, says)
		}
		s.With(func(s *State) {
			if s.Closed {
				t.Errorf("closed, want %q", says)
			}
		})
	}
}
