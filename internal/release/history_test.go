package release

import (
	"testing"

	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestAStoredHistoryIsSearchable(t *testing.T) {
	eachRelease(t, func(t *testing.T, h *clitest.Home, l label) {
		for state, id := range map[string]string{"confirmed": l.Spent, "ready": l.Ready, "waiting": l.Waiting, "refused": l.Refused} {
			h.Says(0, []string{"log", "--json", "--since", "7d", "--state", state}, id)
		}
		h.Says(0, []string{"log", "--json", "--approver", "bob"}, l.Spent)
	})
}
