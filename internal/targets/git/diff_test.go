package git

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func wantShown(t *testing.T, repo *targettest.Repo, wants ...string) string {
	t.Helper()
	a := propose(t, Remote{Repo: repo.Dir})
	a.Prepare()
	diff := arguments(t, a)[targets.DiffArgument]
	for _, want := range wants {
		if !strings.Contains(diff, want) {
			t.Errorf("the diff lacks %q:\n%.3000s", want, diff)
		}
	}
	return diff
}

func noise() string {
	data := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestDiffHidesNothing(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("main", ".gitattributes", "* -diff\n")
	repo.Commit("feature",
		"zeros.sh", "#!/bin/sh\necho before zeros\n"+strings.Repeat("\x00", 50_000)+"echo after zeros\n",
		"noise.sh", "id\n"+noise()+"\xff;echo among noise;\xff\n",
		"café.txt", "caf\xe9\r\n\x1b[2K\u202e\n<U+202E>\n",
		"image.png", noise(),
		"zz.txt", "diff --git a/x b/x\nthe end")
	diff := wantShown(t, repo,
		"+a feature", "new file mode 100755", "+echo before zeros\n+<U+0000*50000>echo after zeros\n", "+id\n", "+;echo among noise;\n",
		"b/café.txt", "+caf<0xE9><U+000D>\n+<U+001B>[2K<U+202E>\n+<U+003C>U+202E>\n",
		repo.Tip("feature:image.png"), "+++ b/image.png\n"+targets.BinaryLine+"20000 bytes\n", "+the end\n\\ No newline",
	)
	if strings.Contains(diff, "main.txt") || strings.Count(diff, "+a feature") != 1 {
		t.Error("the diff shows what the base already has, or one change twice")
	}
}

func TestDiffShowsTheHistory(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("feature", "prod.env", "SECRET=1\n")
	added := repo.Tip("feature")
	repo.Git("switch", "--quiet", "feature")
	repo.Git("merge", "--no-commit", "main")
	targettest.WriteFile(t, filepath.Join(repo.Dir, "slipped-in"), "by the merge\n")
	repo.Git("add", "--all")
	repo.Git("commit", "--message=Catch up")
	repo.Git("rm", "--quiet", "prod.env", "slipped-in")
	repo.Git("commit", "--author=Eve <eve@example.com>", "--message=Tidy\n\nresult of nothing")
	repo.Git("switch", "--quiet", "main")
	diff := wantShown(t, repo, targets.CommitLine+added, "+SECRET=1\n", "+by the merge\n", "    Catch up\n", "    author Eve <eve@example.com>", "\n    result of nothing\n")
	if strings.Contains(diff, "meanwhile") {
		t.Error("a merge commit shows what it took from the base")
	}
}

func TestLongDiffIsRefusedNotCut(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("feature", "long", strings.Repeat("x", format.MaxArguments))
	_, err := targettest.Propose(t, driver(t, Remote{Repo: repo.Dir}), Tool(), merge(repo.Dir, "main", "feature"))
	targettest.WantReason(t, err, attest.TooLarge)
}

func TestADiffOfTheResultAloneRunsOnlyIfItHidesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		versions []string
		runs     bool
	}{
		"text":            {[]string{"<U+0041>\n", "<U+0041>\ntwo\n"}, true},
		"CRLF":            {[]string{"one\r\n"}, true},
		"like CRLF":       {[]string{"one\\r\n"}, false},
		"only in history": {[]string{"secret\n", "plain\n"}, false},
		"a control":       {[]string{"a\x1bb\n"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			repo := targettest.NewRepo(t)
			for _, content := range c.versions {
				repo.Commit("feature", "f", content)
			}
			a := propose(t, Remote{Repo: repo.Dir})
			args := arguments(t, a)
			args["diff"] = strings.NewReplacer("\r", `\r`, "\x1b", `\x1b`).Replace(repo.Git("diff", "--full-index", "main...feature") + "\n")
			a.Arguments, _ = targets.Encode(args)
			if c.runs {
				a.Send(a.Prepare(), gateway.Acknowledged)
			} else if err := a.Refusal(); attest.ReasonOf(err) != attest.ArgumentsMismatch || !strings.Contains(err.Error(), "propose it again") {
				t.Error(err)
			}
		})
	}
}
