package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/feed"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/internal/transport/directory"
)

func (a *app) resumeCommand() *cobra.Command {
	var drafts *string
	var from []string
	var only, yes bool
	c := shell.Command("resume", "Show what the ledger has lost, take back what can be, and have the root sign that it goes on",
		"countersign ledger resume --from journal.jsonl --from gateway/checkpoint.json --from refund.intoto.jsonl",
		0, 0, func([]string) error { return a.resume(from, *drafts, only, yes) })
	c.Long = c.Short + `.
Run it after "ledger restore", when the authority has frozen itself, and after
files were copied back, a snapshot, or a failover that lost commits.
It takes back the revocations and effect keys in the files given, in what this
home remembers, and in what the authority has been shown since it froze.`
	drafts = draftsFlag(c)
	c.Flags().StringArrayVar(&from, "from", nil, "a newer journal, a feed, a packet, or a gateway's checkpoint.json with the `file`s beside it")
	c.Flags().BoolVar(&only, "only", false, "use only those files, as when a stolen key may have signed the rest")
	c.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return c
}

func (a *app) resume(from []string, drafts string, only, yes bool) error {
	return a.ceremony(drafts, func(h *home.Home, c *ceremony.Ceremony) error {
		loss, err := a.lost(h, c, from, only)
		if err != nil {
			return err
		}
		a.Say("%s", describeLoss(c, loss))
		if loss.Unseen > 0 && yes && !only {
			return attest.JournalIncomplete.Errorf("nothing was resumed, since a revocation may be lost: give more with --from, answer the question in person, or accept the loss with --only")
		}
		// A root that is elsewhere is asked when it signs.
		frozen := c.State.Frozen != ""
		if !yes && (!frozen || h.HoldsRoot(c.Root)) {
			question := "Resume from here?"
			if !frozen {
				question = "The ledger is not frozen. Void every action and decision so far?"
			}
			if err := a.confirm(question); err != nil {
				return err
			}
		}
		// A joined home cannot freeze the ledger, which then runs until the root has signed.
		if !frozen && !h.Joined() {
			if c.State.Frozen, err = h.Freeze(a.ctx); err != nil {
				return err
			}
		}
		return c.Resume(loss)
	})
}

// lost gathers all the evidence at hand, and compares the ledger with it.
func (a *app) lost(h *home.Home, c *ceremony.Ceremony, files []string, only bool) (*ceremony.Loss, error) {
	var evidence []*attest.Set
	var memories []directory.Memory
	if !only {
		evidence, memories = append(evidence, c.State.Shown...), append(memories, h.Memory())
	}
	for _, file := range files {
		if info, err := os.Stat(file); strings.Contains(file, "://") || err == nil && info.IsDir() {
			f, err := feed.Open(a.ctx, file, h.Config.Root)
			if err != nil {
				return nil, err
			}
			evidence = append(evidence, f.Lines())
			continue
		}
		if checkpoint, err := directory.Memory(file).Checkpoint(); err == nil && checkpoint.Log.Size > 0 {
			if checkpoint.Log.Origin != c.Root.Origin {
				return nil, attest.RootMismatch.Errorf("%s is a checkpoint of another ledger", file)
			}
			if _, err := os.Stat(directory.Memory(file).Journal()); err != nil {
				a.Say("warning: %s has no journal beside it, so it shows no revocation and at most one claim", file)
			}
			memories = append(memories, directory.Memory(file))
			continue
		}
		set, err := a.ReadSet(file)
		if err != nil {
			return nil, err
		}
		if len(signed.OfKind(set, format.KindHead))+len(signed.OfKind(set, format.KindClaim)) == 0 {
			return nil, attest.BadInput.Errorf("%s is not a journal, a packet or a gateway's checkpoint.json", file)
		}
		evidence = append(evidence, set)
	}
	var size int64
	for _, m := range memories {
		sets, err := m.Evidence()
		if err != nil {
			return nil, err
		}
		checkpoint, err := m.Checkpoint()
		if err != nil {
			return nil, err
		}
		evidence, size = append(evidence, sets...), max(size, checkpoint.Log.Size)
	}
	authority, err := h.Authority(a.ctx, nil)
	if err != nil {
		return nil, err
	}
	loss, err := c.Lost(a.ctx, authority, evidence)
	if err != nil {
		return nil, err
	}
	loss.Size = max(loss.Size, size)
	return loss, nil
}

func describeLoss(c *ceremony.Ceremony, loss *ceremony.Loss) string {
	var b strings.Builder
	fmt.Fprintf(&b, "The log has %d entries, the last from %s.\n", c.State.Size, c.State.Last)
	if loss.Size > c.State.Size {
		fmt.Fprintf(&b, "It once had at least %d.\n", loss.Size)
	}
	for _, r := range loss.Revocations {
		fmt.Fprintf(&b, "Lost, and taken back: the revocation of %s as %s.\n", nameTarget(c, r.Target), strings.TrimSpace(r.Reason+" "+describeReach(r.Since, r.All)))
	}
	for _, claim := range loss.Claims {
		fate := "Lost, with no effect key to hold"
		if len(claim.Keys) > 0 {
			fate = "Lost, and its effect key taken back"
		}
		fmt.Fprintf(&b, "%s: the claim of %s on %s.\n", fate, strings.TrimSpace(visible.Line(claim.Tool)+" action "+claim.Action.Short()), claim.Time)
	}
	for _, e := range loss.Entries {
		fmt.Fprintf(&b, "Lost, and not taken back: %s %s of %s.\n", e.Op, e.ID.Short(), e.Time)
	}
	if loss.Unseen > 0 {
		fmt.Fprintf(&b, "Lost, and unknown: at least %s of the journal, which may be revocations. A packet shows only its own: give a whole journal, a feed or a gateway's checkpoint.\n", english.Count(loss.Unseen, "entry"))
	}
	b.WriteString(`When the ledger resumes, every earlier action and decision is void. It knows nothing else of what it lost:
  - Any other revocation must be given with --from or made again. Policy changes, suspensions and stops of work must be made again.
  - Any other write holds no effect key, and no lost write counts against a budget or a limit: look at the target before you approve the like.`)
	return b.String()
}

// nameTarget says whose key an id stands for, if the ledger knows.
func nameTarget(c *ceremony.Ceremony, target attest.ID) string {
	for e := range c.Statements.All() {
		cert, ok := format.PredicateOf(e).(*format.Certificate)
		switch {
		case ok && target == format.PrincipalID(cert.Principal):
			return visible.Line(cert.Principal)
		case ok && slices.Contains(journal.Targets(e), target):
			return target.Short() + ", a key or certificate of " + visible.Line(cert.Principal) + ","
		}
	}
	return target.Short()
}

// describeRetaking words what only the changes of a recovery say, for whoever signs them.
func describeRetaking(c *format.Change) (text string) {
	for _, lost := range c.Lost {
		text += fmt.Sprintf("    holds the effect key of action %s, whose claim %s was lost\n", lost.Action.Short(), lost.Claim.Short())
	}
	if c.Op == format.OpResume {
		text += fmt.Sprintf("    lets %s go on, without the approvers\n", visible.Line(c.Suspended.String()))
	}
	if c.Clock != 0 {
		text += fmt.Sprintf("    sets the log's time back, to no earlier than %s\n", c.Clock)
	}
	return text
}

func (a *app) releaseLostCommand() *cobra.Command {
	var drafts *string
	c := shell.Command("release CLAIM", "Have the root free the effect key of a lost claim whose write did not land",
		"countersign ledger release sha256:5d41402abc4b2a76b9719d911017c5925d41402abc4b2a76b9719d911017c592", 1, 1, func(args []string) error {
			claim, err := shell.ParseFullID(args[0])
			if err != nil {
				return err
			}
			return a.ceremony(*drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
				return c.Change(format.Change{Op: format.OpRelease, Target: claim})
			})
		})
	drafts = draftsFlag(c)
	return c
}

func (a *app) setClockCommand() *cobra.Command {
	var drafts *string
	var yes bool
	c := shell.Command("set-clock", "Have the root take the log's time back, after a clock that ran ahead", "countersign ledger set-clock", 0, 0, func([]string) error {
		return a.ceremony(*drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
			now := format.At(a.Now())
			if err := c.SetClock(now); err != nil {
				return err
			}
			a.Say(`The log ends on %s, and this machine's clock says %s.
The log loses nothing. Pending actions and decisions become void, and certificates that have yet to begin are revoked.
Afterwards run "key renew", and repeat any "key certify" that ran under the wrong clock.`, c.State.Last, now)
			if yes {
				return nil
			}
			return a.confirm("Is this machine's clock right?")
		})
	})
	drafts = draftsFlag(c)
	c.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return c
}
