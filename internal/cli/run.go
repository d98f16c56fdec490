package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

type runOptions struct {
	output  string
	wait    bool
	timeout time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	c := command("run ID", "Take an approved action: grant, claim, write once, observe, seal",
		`countersign run 3f2a9c -o merge.intoto.jsonl`,
		1, 1, func(args []string) error {
			if err := a.writable(o.output); err != nil {
				return err
			}
			s, id, err := a.action(nil, args[0])
			if err != nil {
				return err
			}
			return a.run(s, id, o)
		})
	c.Flags().StringVarP(&o.output, "output", "o", "", "write the packet to this `file`")
	c.Flags().BoolVar(&o.wait, "wait", false, "wait for approval, instead of exiting with 3")
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
	return c
}

func (a *app) run(s *session, id attest.ID, o runOptions) error {
	if o.wait {
		if err := a.await(s, id, o.timeout); err != nil {
			return err
		}
	}
	review, err := s.Review(a.ctx, id)
	if err != nil {
		return err
	}
	if review.Status.State == api.Ready && review.Tool().Gateway == "" {
		return attest.GrantAudience.Errorf("no gateway runs %s: the agent's own host does, under `countersign hook`", review.Action.Body.Tool)
	}
	g, err := s.home.Gateway(a.ctx, nil, review.Tool().Gateway)
	if err != nil {
		return cmp.Or(obstacle(review.Status), err)
	}
	report, err := g.Run(a.ctx, id)
	if err != nil {
		return err
	}
	if report.Manifest == "" && o.output != "" {
		a.say("This call is only counted, so it leaves no packet.")
		o.output = ""
	}
	if o.output != "" {
		err = a.savePacket(s, id, o.output)
	}
	if o.output != "-" {
		err = cmp.Or(err, a.result(report, describeReport(report)))
	}
	if failure := report.Err(); failure != nil && report.Reason != "" {
		a.say("The target's reason: %s", report.Reason)
	}
	return cmp.Or(report.Err(), err)
}

func obstacle(s *api.Status) error {
	if s.Obstacle == nil {
		return nil
	}
	return s.Obstacle
}

// await returns when an action no longer waits, or when the time is up.
func (a *app) await(s *session, id attest.ID, timeout time.Duration) error {
	var said string
	deadline := time.Now().Add(timeout)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		status, err := s.Authority.Status(a.ctx, id)
		if err == nil {
			if status.State != api.Waiting {
				return nil
			}
			err = status.Obstacle
		} else if said == "" || attest.ReasonOf(err) != attest.Unavailable {
			return err // but a long wait outlasts a restart of the authority
		}
		if timeout > 0 && time.Now().After(deadline) {
			return err
		}
		if err.Error() != said {
			said = err.Error()
			a.say("Waiting: %s.", said)
		}
		select {
		case <-time.After(pause):
		case <-a.ctx.Done():
			return err
		}
	}
}

func (a *app) savePacket(s *session, id attest.ID, path string) error {
	packet, err := s.Authority.Packet(a.ctx, id)
	if err == nil {
		err = a.write(path, packet.Bytes())
	}
	if err != nil {
		return fmt.Errorf("the action has run, but its packet was not saved, so use `countersign export %s -o FILE`: %w", id.Short(), err)
	}
	return nil
}

func describeReport(r *gateway.Report) string {
	return fmt.Sprintf("%s  %s  %s\n", r.Action.Short(), r.Dispatch, r.Outcome)
}

func (a *app) recoverCommand() *cobra.Command {
	var principal string
	c := command("recover", "Settle the claims that a crash left open, by reading only", `countersign recover`, 0, 0, func([]string) error {
		h, err := a.home()
		if err != nil {
			return err
		}
		g, err := h.Gateway(a.ctx, nil, principal)
		if err != nil {
			return err
		}
		reports, err := g.Recover(a.ctx)
		var text strings.Builder
		var unresolved error
		for _, r := range reports {
			text.WriteString(describeReport(r))
			if r.Outcome == format.Unresolved {
				unresolved = attest.OutcomeUnresolved.Errorf("the probe has not seen the effect of %s: look again later, or, if it will never land, have an approver `countersign release` it", r.Action.Short())
			}
		}
		if len(reports) == 0 && err != nil {
			return err
		} else if len(reports) == 0 {
			a.say("There is nothing to settle.")
		}
		return cmp.Or(a.result(reports, text.String()), err, unresolved)
	})
	c.Flags().StringVar(&principal, "as", "", "the gateway's `name`, if there are several")
	return c
}
