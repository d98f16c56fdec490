package audittest_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/sample"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/verify"
)

// byTheManual draws as docs/assessing.md says, with none of the product's code.
func byTheManual(seed string, ids []attest.ID, n int) []attest.ID {
	ticket := func(id attest.ID) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s", seed, id)))
	}
	sorted := slices.SortedFunc(slices.Values(ids), func(x, y attest.ID) int { return strings.Compare(ticket(x), ticket(y)) })
	return sorted[:min(n, len(sorted))]
}

func TestASampleCanBeRepeated(t *testing.T) {
	f, h := New(t), clitest.New(t)
	var ids []attest.ID
	for n := range 12 {
		ids = append(ids, f.Merge(n+1).ID())
	}
	t.Chdir(t.TempDir())
	dir, root, at := f.Export(export.Period{}), "--root="+string(f.Root), "--at="+f.Now.String()
	type result struct {
		Notes  []string `json:"notes"`
		Sample *struct {
			Dir string `json:"dir"`
			sample.Sample
		} `json:"sample"`
	}
	draw := func(exit, n int, seed string) (r result) {
		t.Helper()
		if got := h.JSON(&r, "audit", dir, root, at, "--sample", fmt.Sprint(n), "--seed", seed); got != exit || r.Sample == nil {
			t.Fatalf("exit %d: %+v", got, r)
		}
		var drawn []attest.ID
		for _, a := range r.Sample.Actions {
			drawn = append(drawn, a.ID)
			var packet verify.Report
			if a.Packet != "" && (h.JSON(&packet, "verify", filepath.Join(r.Sample.Dir, a.Packet), root, at) != 0 || packet.Action.ID != a.ID) {
				t.Errorf("%s: %+v", a.Packet, packet)
			}
		}
		if want := byTheManual(seed, ids, n); !slices.Equal(drawn, want) || r.Sample.Population != int64(len(ids)) {
			t.Errorf("drew %q of %d, want %q", drawn, r.Sample.Population, want)
		}
		return r
	}
	first := draw(0, 5, "Müller 4 1 6").Sample
	if files, _ := os.ReadDir(first.Dir); len(files) != 6 {
		t.Errorf("the sample's folder holds %v", files)
	}
	if again, other := draw(0, 5, "Müller 4 1 6").Sample, draw(0, 5, "other").Sample; again.Dir != first.Dir || other.Dir == first.Dir {
		t.Errorf("the folders are %s, %s and %s", first.Dir, again.Dir, other.Dir)
	}
	args := []string{"audit", dir, root, at, "--sample=3", "--seed=x"}
	if got, want := h.Small(args...), h.Run(args...); got != want || strings.Count(got.Stdout, ".intoto.jsonl") != 3 {
		t.Errorf("got %+v\nwant %+v", got, want)
	}

	for _, flags := range [][]string{
		{"--sample=3"}, {"--seed=x"}, {"--sample=0", "--seed=x"}, {"--sample=1001", "--seed=x"}, {"--sample=3", "--seed="},
		{"--sample=3", "--seed=x\r"}, {"--sample=3", "--seed=x", "--sample-dir=" + first.Dir},
	} {
		if r := h.Run(append([]string{"audit", dir, root, at}, flags...)...); r.Exit != 2 || r.Stdout != "" {
			t.Errorf("%q: %+v", flags, r)
		}
	}

	// To withhold a packet does not keep its action from being drawn.
	action, decision := approved(f, 13)
	f.Claim(action, decision)
	ids, dir = append(ids, action.ID()), f.Export(export.Period{})
	all := draw(5, 25, "x")
	if i := slices.IndexFunc(all.Sample.Actions, func(a sample.Action) bool { return a.Packet == "" }); i < 0 || all.Sample.Actions[i].ID != action.ID() || len(all.Notes) != 2 {
		t.Errorf("with a claim that has no packet: %+v, %q", all.Sample, all.Notes)
	}

	// Nothing is drawn from a log that is not the signed one.
	must(t, os.WriteFile(filepath.Join(dir, export.LogFile), []byte(strings.Replace(string(load(t, dir)[export.LogFile].Data), "09:00:00", "08:00:00", 1)), 0o600))
	var none result
	if exit := h.JSON(&none, "audit", dir, root, at, "--sample=3", "--seed=x"); exit != 1 || none.Sample != nil || len(none.Notes) != 1 {
		t.Errorf("from a forged log: exit %d, %+v", exit, none)
	}
}

func TestACountedCallIsNotDrawn(t *testing.T) {
	t.Parallel()
	s := sample.Sample{Seed: "x", Size: 5}
	if s.Add(&verify.AuditedAction{Counted: true}); len(s.Actions) != 0 || s.Population != 0 || s.Counted != 1 {
		t.Errorf("%+v", s)
	}
}
