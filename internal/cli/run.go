package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/revocation"
)

type runOptions struct {
	output    string
	witnesses string // the path of a witness policy
	wait      bool
	timeout   time.Duration
}

// patience returns how long the command may wait.
func (o runOptions) patience() time.Duration {
	if !o.wait {
		return 0
	}
	return cmp.Or(o.timeout, countersign.Forever)
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	c := shell.Command("run ID", "Take an approved action: grant, claim, write once, observe, seal",
		`countersign run 3f2a9c -o merge.intoto.jsonl`,
		1, 1, func(args []string) error {
			if err := a.Writable(o.output); err != nil {
				return err
			}
			return a.run(args[0], o)
		})
	c.Long = c.Short + `.

With --wait it waits for the approvals, and then for an outcome that is final or
released. It outlasts a restart of the authority or the gateway, and never
writes twice. --timeout does not cut short a write that is under way.

With --witness-policy it has the witnesses asked after the write, and exits with
5 if the packet falls short of their quorum. --wait waits for that too.`
	c.Flags().StringVarP(&o.output, "output", "o", "", "write the packet to this `file`")
	c.Flags().BoolVar(&o.wait, "wait", false, "wait for approval and then for the outcome, instead of exiting with 3, 4 or 6")
	offline.WitnessFlag(c, &o.witnesses)
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
	return c
}

func (a *app) run(text string, o runOptions) error {
	witnesses, err := a.offline().ReadWitnesses(o.witnesses)
	if err != nil {
		return err
	}
	c, err := a.client(nil, "")
	if err != nil {
		return err
	}
	w := client.Patient(o.patience(), a.tell)
	result, failure := c.Run(a.ctx, text, o.patience())
	if result == nil {
		return failure
	}
	report := result.Report
	if report.Manifest == "" && o.output != "" {
		a.Say("This call is only counted, so it leaves no packet.")
		o.output = ""
	}
	switch {
	case witnesses != nil && report.Manifest != "":
		err = a.saveWitnessed(report.Action, o.output, witnesses, w)
	case witnesses != nil:
		err = attest.WitnessMissing.Errorf("the call ran, and has no packet for witnesses to cosign")
	case o.output != "":
		err = a.savePacket(c, result.ID, o.output)
	}
	if o.output != "-" {
		if unprinted := a.Result(report, describeReport(report)); err == nil {
			err = unprinted
		}
	}
	switch {
	case failure == nil && report.Outcome == format.Unobserved:
		a.Say("Not confirmed: %s.", brief.TargetsWord)
	case failure == nil && report.Message != "":
		a.Say("The gateway says: %s.", visible.Line(report.Message))
	case failure != nil && report.Reason != "":
		a.Say("The gateway's reason: %s", report.Reason)
	}
	if failure != nil {
		return failure
	}
	return err
}

func (a *app) savePacket(c *countersign.Client, id, path string) error {
	packet, err := c.Packet(a.ctx, id)
	if err == nil {
		err = a.Write(path, packet)
	}
	if err != nil {
		return fmt.Errorf("the action is spent, but its packet was not saved, so use `countersign export %s -o FILE`: %w", attest.ID(id).Short(), err)
	}
	return nil
}

// saveWitnessed saves the packet even if it falls short, since the write has been made.
func (a *app) saveWitnessed(id attest.ID, path string, policy *revocation.WitnessPolicy, w *client.Patience) error {
	var packet *attest.Set
	s, err := a.session(nil)
	if err == nil {
		packet, err = a.witnessedPacket(s, id, policy, w)
	}
	if packet != nil && path != "" {
		err = errors.Join(a.Write(path, packet.Bytes()), err)
	}
	if err != nil {
		return fmt.Errorf("the action is spent, so do not repeat it; `countersign export %s -o FILE` asks the witnesses again: %w", id.Short(), err)
	}
	return nil
}

func describeReport(r *gateway.Report) string {
	return fmt.Sprintf("%s  %s  %s\n", r.Action.Short(), r.Dispatch, r.Outcome)
}
