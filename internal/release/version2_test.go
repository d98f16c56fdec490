package release

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// sinceVersion2 is [eachRelease] for those that stored what format version 2 added.
func sinceVersion2(t *testing.T, test func(*testing.T, *clitest.Home, label)) {
	for _, dir := range testenv.Must(filepath.Glob("testdata/stored/*")) {
		if filepath.Base(dir) != "0.1.0" {
			t.Run(filepath.Base(dir), func(t *testing.T) {
				h, l := stored(t, dir)
				test(t, h, l)
			})
		}
	}
}

func TestLimitsAndSuspensionsHold(t *testing.T) {
	hold := func(t *testing.T, h *clitest.Home, _ label) {
		h.Fails(1, attest.LimitExceeded, refund("ord_6", "215.01")...) // 85 of the 300 are spent
		h.Must(refund("ord_6", "215.00")...)
		h.Fails(1, attest.EffectKeyTaken, publish("v1")...)
		id := h.Must(publish("v2")...)
		h.Must("approve", id, "--as", "alice", "--yes")
		h.Fails(3, attest.Suspended, "wait", id, "--timeout", "1ms")
		h.Must("resume", "publish", "--as", "alice", "--yes")
		h.Must("wait", id, "--timeout", "1ms")
	}
	t.Run("in the home", func(t *testing.T) { sinceVersion2(t, hold) })
	t.Run("in the backup", func(t *testing.T) {
		sinceVersion2(t, func(t *testing.T, h *clitest.Home, l label) {
			h.Fails(3, attest.LedgerFrozen, "ledger", "restore", "ledger.backup", "--ledger", h.Path("restored.db"))
			h.Must("ledger", "resume", "--yes")
			hold(t, h, l)
		})
	})
}

func TestAStoredFeedRefreshesEveryPacket(t *testing.T) {
	sinceVersion2(t, func(t *testing.T, h *clitest.Home, l label) {
		for packet, id := range map[string]string{"merge.intoto.jsonl": l.Merged, "files.intoto.jsonl": l.Published, "job.intoto.jsonl": l.Called} {
			// The state has seen a revocation that came after these packets.
			h.Says(5, []string{"verify", packet, "--root", l.Root, "--state", "state.json"})
			h.Must("refresh", packet, "--from", "feed", "--root", l.Root, "--state", "state.json")
			h.Must("verify", packet, "--root", l.Root, "--state", "state.json")
			h.Must("extract", "export", id, "-o", "extracted-"+packet)
			h.Must("verify", "extracted-"+packet, "--root", l.Root)
		}
	})
}

func TestAJobFindsItsCallAgain(t *testing.T) {
	sinceVersion2(t, func(t *testing.T, h *clitest.Home, l label) {
		url, _ := serve(t, h, "authority")
		if again := joined(t, h.Path("job"), l, url).Run(jobsCall...); strings.TrimSpace(again.Stdout) != l.Called {
			t.Errorf("the call was %s, and is now %+v", l.Called, again)
		}
	})
}
