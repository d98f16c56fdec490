package cli

import (
	"time"

	"github.com/countersign/countersign/internal/cli/shell"

	"github.com/spf13/cobra"
)

func (a *app) pruneCommand() *cobra.Command {
	var before time.Time
	c := shell.Command("prune --before DATE", "Delete the raw arguments of finished and expired actions, and a probe's replies",
		"countersign ledger prune --before 2027-01-01", 0, 0, func([]string) error { return a.prune(before) })
	c.Long = c.Short + ".\n\nPackets and audits verify as before. It cannot be undone. Run it in the\nauthority's home for the arguments, and in each probe's for the replies."
	shell.TimeFlag(c, &before, "before", "delete only what is older than this")
	_ = c.MarkFlagRequired("before") // it fails only for a flag that does not exist
	return c
}

func (a *app) prune(before time.Time) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	p, err := h.Prune(a.ctx, before)
	if err != nil {
		return err
	}
	if h.Joined() {
		a.Say("Replies deleted: %d. This home has no ledger: to delete arguments, run this in the authority's.", p.Replies)
	} else {
		a.Say("Actions whose arguments were deleted: %d (%d bytes). Kept, since they are still needed: %d. Replies deleted: %d.", p.Actions, p.Bytes, p.Kept, p.Replies)
		a.Say("Backups that were made earlier still hold the arguments.")
	}
	return a.Result(p, "")
}
