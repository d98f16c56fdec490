package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/feed"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

type refreshOptions struct {
	runOptions
	from, state string
	root        attest.ID
}

func (a *app) refreshCommand() *cobra.Command {
	var o refreshOptions
	c := shell.Command("refresh PACKET…", "Bring packets or attestations up to the head of a feed, with no home and no key",
		"countersign refresh merge.intoto.jsonl --from https://evidence.example.com/feed --root sha256:9d1c…",
		1, -1, func(paths []string) error { return a.refresh(paths, o) })
	c.Long = c.Short + `.

Each file is replaced whole or left as it is. A revocation is brought in like
any other news, so run "countersign verify" afterwards for the verdict.`
	shell.PinFlag(c, &o.root)
	f := c.Flags()
	f.StringVar(&o.from, "from", "", "the feed: a `folder or URL` that \"journal publish\" keeps")
	_ = c.MarkFlagRequired("from") // it fails only for a flag that does not exist
	f.StringVar(&o.state, "state", "", "the `file` of verify --state, which the feed must extend")
	offline.WitnessFlag(c, &o.witnesses)
	f.BoolVar(&o.wait, "wait", false, "wait until the feed has caught up with the packets, and meets the witness policy")
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
	return c
}

func (a *app) refresh(paths []string, o refreshOptions) error {
	witnesses, err := a.offline().ReadWitnesses(o.witnesses)
	if err != nil {
		return err
	}
	for w := client.Patient(o.patience(), a.tell); ; {
		paths, err = a.refreshOnce(paths, witnesses, o)
		passing := attest.KindOf(err) == attest.Incomplete || attest.KindOf(err) == attest.Unreachable
		if !passing || !w.Again(a.ctx, err) {
			return err
		}
	}
}

// refreshOnce refreshes every file that it can, and returns the others.
func (a *app) refreshOnce(paths []string, witnesses *revocation.WitnessPolicy, o refreshOptions) (left []string, _ error) {
	f, err := feed.Open(a.ctx, o.from, o.root)
	if err != nil {
		return paths, err
	}
	if witnesses != nil {
		if err := f.Witnessed(witnesses, a.Now()); err != nil {
			return paths, err
		}
	}
	if saved := a.offline().WithState(o.state, func(memory *revocation.Memory) {
		if memory != nil {
			err = f.Follows(memory)
		}
	}); err != nil || saved != nil {
		return paths, errors.Join(err, saved)
	}
	var faults []error
	for _, path := range paths {
		if err := a.refreshFile(f, path); err != nil {
			left, faults = append(left, path), append(faults, fmt.Errorf("%s is unchanged: %w", path, err))
		}
	}
	if expires := f.Summary().Expires; format.At(a.Now()) >= expires {
		a.Say("warning: the feed's own head expired on %s: its operator must run `countersign journal publish` again", expires)
	}
	return left, errors.Join(faults...)
}

func (a *app) refreshFile(f *feed.Feed, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	old, err := textfile.Read(path, format.MaxPacket)
	if err != nil {
		return err
	}
	fresh, report, err := f.Refresh(old)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s: is already as new as the feed", path)
	if fresh != nil {
		if err := textfile.Replace(path, fresh, info.Mode().Perm()); err != nil {
			return err
		}
		text = fmt.Sprintf("%s: refreshed, as of %s", path, f.Summary().AsOf)
	}
	if report.Verdict == verify.Invalid {
		a.Say("warning: %s does not verify: %s", path, visible.Line(report.Message))
	}
	return a.Result(struct {
		Packet   string `json:"packet"`
		Replaced bool   `json:"replaced"`
		*feed.Summary
	}{path, fresh != nil, f.Summary()}, text)
}
