package authority_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// holds reports whether any file in a home has these bytes.
func holds(t *testing.T, h *clitest.Home, text string) (found bool) {
	for _, pattern := range []string{"*", "*/*"} {
		for _, path := range testenv.Must(filepath.Glob(filepath.Join(h.Dir, pattern))) {
			if strings.HasSuffix(path, "-shm") || testenv.Must(os.Stat(path)).IsDir() {
				continue
			}
			found = found || bytes.Contains(testenv.ReadFile(t, path), []byte(text))
		}
	}
	return found
}

func TestPruneErasesWhatIsFinished(t *testing.T) {
	t.Parallel()
	s := clitest.NewShop(t)
	s.Publish(strings.NewReplacer(`{order: "${order}"}`, `{order: "${order}", note: "${/note}"}`, "version: 1, cap", "version: 2, cap", "threshold: 2", "threshold: 1, decisions: standing").Replace(s.Policy))
	propose := func(order string) string {
		return s.Must("propose", "pay", "--arg", "order="+order, "--arg", "note="+strings.Repeat("private-"+order+" ", 1000))
	}
	done, unsettled, refused, example := propose("done"), propose("unsettled"), propose("refused"), propose("example")
	propose("waiting")
	s.Must("refuse", refused, "--as", "alice", "--reason", "no", "--yes")
	s.Must("approve", done, "--as", "alice", "--yes")
	s.Must("approve", unsettled, "--as", "alice", "--yes")
	s.Must("approve", example, "--standing", "--as", "alice", "--yes")
	s.Says(4, []string{"run", unsettled})
	s.Show("paid")
	s.Must("run", done)
	s.Must("run", example)

	prune := func(before string) (p home.Pruned) {
		if exit := s.JSON(&p, "ledger", "prune", "--before", before); exit != 0 {
			t.Fatalf("prune exited with %d", exit)
		}
		return p
	}
	if p := prune("2001-01-01"); p != (home.Pruned{}) || !holds(t, s.Home, "private-done") {
		t.Fatalf("an early date pruned %+v", p)
	}
	if p := prune("2999-01-01"); p.Actions != 1 || p.Kept != 4 || p.Replies == 0 || p.Bytes < 1000 {
		t.Errorf("pruned %+v", p)
	}
	for order, kept := range map[string]bool{"done": false, "unsettled": true, "refused": true, "example": true, "waiting": true} {
		if holds(t, s.Home, "private-"+order) != kept {
			t.Errorf("the arguments of %q are kept: %v", order, !kept)
		}
	}
	s.Says(0, []string{"show", done}, "the arguments were pruned")
	if r := s.Run("propose", "--again", done); r.Exit == 0 || !strings.Contains(r.Stderr, "were pruned") {
		t.Errorf("propose --again: %+v", r)
	}
	s.Must("export", done, "-o", s.Path("packet"))
	s.Must("verify", s.Path("packet"), "--root", s.Root)
	s.Must("export", "--dir", s.Path("export"))
	s.Fails(4, attest.OutcomeUnresolved, "audit", s.Path("export"), "--root", s.Root) // for the write that is unsettled, and nothing worse
	if p := prune("2999-01-01"); p.Actions != 0 || p.Replies != 0 {
		t.Errorf("a second time, it pruned %+v", p)
	}

	// What waited and the standing decision have now run out. A refusal never does.
	s.Advance(400 * 24 * time.Hour)
	if p := prune("2999-01-01"); p.Actions != 2 || p.Kept != 2 {
		t.Errorf("later, it pruned %+v", p)
	}
}
