package cli

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

func (a *app) workCommand() *cobra.Command {
	return group("work", "Open, advance, narrow, stop, list and show work items",
		a.workOpenCommand(), a.workAdvanceCommand(), a.workNarrowCommand(), a.workStopCommand(), a.workListCommand(), a.workShowCommand())
}

// work opens a session, and fetches a work item.
func (a *app) work(who *home.Who, id string) (*home.Session, *client.Work, error) {
	s, err := a.session(who)
	if err != nil {
		return nil, nil, err
	}
	w, err := s.Work(a.ctx, id)
	return s, w, err
}

// workChangeCommand returns a command by which an approver signs a change to
// work. Its draft returns the change, and the shape that the work has or gets.
func (a *app) workChangeCommand(use, short, example string, draft func(*client.Work) (format.Change, string, error)) *cobra.Command {
	var who *home.Who
	c := shell.Command(use, short, example, 1, 1, func(args []string) error {
		s, w, err := a.work(who, args[0])
		if err != nil {
			return err
		}
		change, shape, err := draft(w)
		if err != nil {
			return err
		}
		warrant, err := w.Warrant(shape, s.Key.Certificate.Certificate)
		if err != nil {
			return err
		}
		change.Work, change.Target = w.ID, warrant.ID()
		id, err := a.change(s, change)
		if err != nil {
			return err
		}
		return a.workChanged(s, w.ID, "change", id)
	})
	who = whoFlags(c, format.RoleApprover)
	return c
}

// workChanged says where work stands after the statement that changed it.
func (a *app) workChanged(s *home.Session, id, kind string, statement attest.ID) error {
	w, err := s.Authority.Work(a.ctx, id)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s is in the stage %s of %s", w.ID, w.Stage, w.Shape)
	if w.Stopped != "" {
		text = w.ID + " is stopped: " + w.Stopped
	}
	return a.Result(map[string]any{kind: statement, "work": w.ID, "shape": w.Shape, "stage": w.Stage, "open": w.Stopped == ""}, text)
}

func (a *app) workOpenCommand() *cobra.Command {
	var name string
	c := a.workChangeCommand("open ID", "Open a work item, or a stopped one again, in the first stage of its shape",
		"countersign work open SHOP-142 --shape delivery --as alice", func(w *client.Work) (format.Change, string, error) {
			shape, err := w.ShapeNamed(name)
			return format.Change{Op: format.OpOpen}, shape, err
		})
	c.Flags().StringVar(&name, "shape", "", "the shape, as `NAME[@VERSION]`, if several are published")
	return c
}

func (a *app) workStopCommand() *cobra.Command {
	var reason string
	c := a.workChangeCommand("stop ID", "Stop a work item, which ends every decision made for it",
		"countersign work stop SHOP-142 --reason build-failed --as alice", func(w *client.Work) (format.Change, string, error) {
			return format.Change{Op: format.OpStop, Reason: reason}, w.Shape, w.Open(w.ID)
		})
	c.Flags().StringVar(&reason, "reason", "", "the stop condition that fired; this `text` enters the log")
	return c
}

func (a *app) workNarrowCommand() *cobra.Command {
	var n format.Narrowing
	c := a.workChangeCommand("narrow ID", "Take tools or subjects away from a work item, for good",
		"countersign work narrow SHOP-142 --tool git.merge --match base=staging --as alice", func(w *client.Work) (format.Change, string, error) {
			if len(n.Tools)+len(n.Match) == 0 {
				return format.Change{}, "", errors.New("say what is to be left, with --tool or --match")
			}
			if err := w.Open(w.ID); err != nil {
				return format.Change{}, "", err
			}
			return format.Change{Op: format.OpNarrow, Narrowing: n}, w.Shape, w.CheckNarrowing(n)
		})
	c.Flags().StringSliceVar(&n.Tools, "tool", nil, "leave only the tools of these `names`")
	c.Flags().Var(matchFlag{&n.Match}, "match", matchUsage+"; a tool without that field is taken away")
	return c
}

type advanceOptions struct {
	proposeOptions
	runOptions
	to, subject, digest string
}

func (a *app) workAdvanceCommand() *cobra.Command {
	var o advanceOptions
	c := shell.Command("advance ID", "Move a work item to its next stage, through that transition's gate",
		"countersign work advance SHOP-142 --to build --wait", 1, 1, func(args []string) error { return a.advance(args[0], o) })
	c.Long = c.Short + `.

A transition is an action like any other. If its gate waits, this exits with 3
and prints the action's id. Run it again once the gate has what it needs.`
	o.who = whoFlags(c, format.RoleActor)
	f := c.Flags()
	f.StringVar(&o.to, "to", "", "the next `stage`, if there are several")
	f.StringVar(&o.subject, "artifact", "", "the `file` that the transition's evidence is about")
	digestFlag(c, &o.digest)
	f.StringArrayVar(&o.pairs, "arg", nil, "the digest for evidence about another field than artifact, as `NAME=DIGEST`")
	f.StringVarP(&o.output, "output", "o", "", "write the packet to this `file`")
	f.BoolVar(&o.wait, "wait", false, "wait for the gate, instead of exiting with 3")
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
	return c
}

func (a *app) advance(id string, o advanceOptions) error {
	if err := a.Writable(o.output); err != nil {
		return err
	}
	s, w, err := a.work(o.who, id)
	if err != nil {
		return err
	}
	status, err := a.proposeTransition(s, w, o)
	if err != nil {
		return err
	}
	if status.State == api.Waiting && !o.wait {
		a.Say("The work stays in %s: %v. Run this again when action %s has that.", w.Stage, status.Obstacle, status.Action.Short())
		if err := a.Result(progressOf(status), string(status.Action)); err != nil {
			return err
		}
		return shell.ExitCode(attest.ExitCode(status.Obstacle))
	}
	return a.takeTransition(s, w.ID, status.Action, o)
}

func (a *app) proposeTransition(s *home.Session, w *client.Work, o advanceOptions) (*api.Status, error) {
	to, err := w.Next(o.to)
	if err != nil {
		return nil, err
	}
	if o.subject != "" {
		id, err := a.Artifacts().ID(a.ctx, o.subject)
		if err != nil {
			return nil, err
		}
		o.digest = string(id)
	}
	if o.digest != "" {
		o.pairs = append(o.pairs, format.ArtifactField+"="+o.digest)
	}
	o.pairs = append(o.pairs, "from="+w.Stage, "to="+to)
	arguments, err := a.arguments(o.proposeOptions)
	if err != nil {
		return nil, err
	}
	r := client.Request{Tool: format.AdvanceTool, Work: w.ID}
	if r.Arguments, err = json.Marshal(arguments); err != nil {
		return nil, err
	}
	return s.ProposeOnce(a.ctx, s.Key, s, r)
}

func (a *app) takeTransition(s *home.Session, work string, action attest.ID, o advanceOptions) error {
	c, err := a.client(&home.Who{Principal: s.Key.Principal, KeyFile: o.who.KeyFile}, work)
	if err != nil {
		return err
	}
	result, failure := c.Run(a.ctx, string(action), o.patience())
	if result == nil {
		return failure
	}
	if o.output != "" {
		err = a.savePacket(c, result.ID, o.output)
	}
	if o.output != "-" {
		if unprinted := a.workChanged(s, work, "action", action); err == nil {
			err = unprinted
		}
	}
	if failure != nil {
		return failure
	}
	return err
}
