package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
)

func waitFlags(c *cobra.Command, o *runOptions) {
	c.Flags().BoolVar(&o.wait, "wait", false, "wait for approval, instead of exiting with 3")
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
}

func (a *app) callCommand() *cobra.Command {
	var what proposeOptions
	var how runOptions
	c := shell.Command("call TOOL", "Propose an action, or find it again, and have its gateway run it once it is approved",
		"countersign call payments.refund --arg order=ord_1042 --arg amount=12.50 --wait", 1, 1, func(args []string) error { return a.call(args[0], what, how) })
	callFlags(c, &what)
	artifactFlags(c, &what)
	waitFlags(c, &how)
	c.Flags().StringVarP(&how.output, "output", "o", "", "write the packet to this `file`")
	return c
}

func (a *app) call(tool string, what proposeOptions, how runOptions) error {
	if how.output == "-" {
		return errors.New("standard output has the result: name a file for the packet")
	}
	if err := a.Writable(how.output); err != nil {
		return err
	}
	call, err := a.callOf(tool, what)
	if err != nil {
		return err
	}
	c, err := a.client(what.who, what.work)
	if err != nil {
		return err
	}
	call.Wait = how.patience()
	r, err := c.Call(a.ctx, call)
	if r == nil {
		return err
	}
	if r.Report == nil {
		return errors.Join(err, a.printResult(r, nil, ""))
	}
	a.sayWhoRan(r)
	if how.output != "" && r.Report.Manifest != "" {
		err = errors.Join(err, a.savePacket(c, r.ID, how.output))
	}
	return errors.Join(err, a.printResult(r, string(r.Reply), describeReport(r.Report)))
}

// printResult prints a result, with its reply as the JSON output has it.
func (a *app) printResult(r *countersign.Result, reply any, text string) error {
	if len(r.Reply) == 0 {
		reply = nil
	}
	return a.Result(struct {
		*countersign.Result
		Reply any `json:"reply,omitzero"`
	}{r, reply}, text)
}

// sayWhoRan says whose word the outcome of a spent action is.
func (a *app) sayWhoRan(r *countersign.Result) {
	id := attest.ID(r.ID).Short()
	switch {
	case r.Repeated:
		a.Say("Nothing ran: this call has already run, as action %s, and this is its result.", id)
	case r.By == countersign.ByHost:
		a.Say("Action %s ran on this host, and not through a gateway: the log has only this host's word for its result.", id)
	default:
		a.Say("Action %s ran through its gateway.", id)
	}
}

func (a *app) waitCommand() *cobra.Command {
	how := runOptions{wait: true}
	var who *home.Who
	c := shell.Command("wait ID", "Wait until an action is approved or refused", "countersign wait 3f2a9c --timeout 1h", 1, 1, func(args []string) error {
		c, err := a.client(who, "")
		if err != nil {
			return err
		}
		action, err := c.Wait(a.ctx, args[0], how.patience())
		if action == nil {
			return err
		}
		return errors.Join(err, a.Result(action, action.State))
	})
	who = whoFlags(c, "")
	durationFlag(c, &how.timeout, "timeout", "give up after this long, with exit 3")
	return c
}
