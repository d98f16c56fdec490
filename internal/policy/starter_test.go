package policy

import (
	"slices"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

func TestStarterAdmitsExactlyItsRepositories(t *testing.T) {
	repos := []string{"/srv/a*", `C:\dépôts\no`, "git@example.com:a/b.git", "x|y # \"z\"\n\u2028", "0123"}
	bindings := compile(t, parse(string(Starter(repos, 2))))
	b := bindings[0]
	merge := b.Tools["git.merge"]
	if len(bindings) != 1 || b.Gate.Threshold != 2 || b.Gate.Standing || b.Gate.Mode != format.ModeHuman || b.Enforcement != format.Enforced ||
		b.Owner != format.Default || b.Attach != (format.Attach{First: format.Default, Shape: format.DefaultShape, Stage: format.Default}) ||
		merge.Gateway != "gateway" || merge.Probe != "probe" || !slices.Equal(merge.Profiles, []string{format.Default}) {
		t.Errorf("got %+v", b)
	}
	for _, repo := range append([]string{"/srv/ab", "x", "83"}, repos...) {
		if got := match.Check(b.Match, map[string]string{"repo": repo}) == nil; got != slices.Contains(repos, repo) {
			t.Errorf("%q matches: %v", repo, got)
		}
	}
}

func TestStarterWithNoRepositoryAdmitsNothing(t *testing.T) {
	if bindings := compile(t, parse(string(Starter(nil, 1)))); len(bindings) != 0 {
		t.Errorf("got %+v", bindings[0])
	}
}
