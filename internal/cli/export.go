package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/exporter"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
)

func (a *app) exportCommand() *cobra.Command {
	var output string
	var place exportPlace
	var from, to time.Time
	c := shell.Command("export [ID]", "Write an action's packet, or with --zip or --dir a period for an assessor to audit",
		"countersign export 3f2a9c -o merge.intoto.jsonl\ncountersign export --zip q1.zip --from 2027-01-01 --to 2027-04-01", 0, 1, func(args []string) error {
			switch {
			case (place == exportPlace{}) == (len(args) == 0):
				return attest.BadInput.Errorf("give either an action's id, for its packet, or --zip or --dir, for a period")
			case len(args) == 0:
				return a.exportPeriod(place, export.Period{From: bound(from), To: bound(to)})
			case !from.IsZero() || !to.IsZero():
				return attest.BadInput.Errorf("--from and --to go with --zip or --dir")
			}
			return a.exportPacket(args[0], output)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write the packet to")
	c.Flags().StringVar(&place.Dir, "dir", "", "a new `folder` for the log, with every packet")
	c.Flags().StringVar(&place.Zip, "zip", "", "a new `file` for that folder as a zip")
	shell.TimeFlag(c, &from, "from", "leave out what is before this")
	shell.TimeFlag(c, &to, "to", "leave out what is at or after this")
	c.MarkFlagsMutuallyExclusive("dir", "zip", "output")
	return c
}

// An exportPlace is where a period goes. One of its fields is set.
type exportPlace struct {
	Dir string `json:"dir,omitempty"`
	Zip string `json:"zip,omitempty"`
}

func bound(t time.Time) format.Time {
	if t.IsZero() {
		return 0
	}
	return format.At(t)
}

func (a *app) exportPacket(action, output string) error {
	s, id, err := a.action(nil, action)
	if err != nil {
		return err
	}
	a.askWitnesses(s)
	packet, err := s.Authority.Packet(a.ctx, id)
	if err != nil {
		return err
	}
	if status, err := s.Authority.Status(a.ctx, id); err == nil && status.Voided != nil {
		a.Say("This packet is void, and will not verify: %v.", status.Voided)
	}
	return a.Deliver(output, "packet", packet)
}

func (a *app) exportPeriod(place exportPlace, period export.Period) error {
	write, path := exporter.Write, place.Dir
	if place.Zip != "" {
		write, path = exporter.WriteZip, place.Zip
	}
	if place.Zip == "-" {
		return attest.BadInput.Errorf("a zip cannot go to standard output: name a file")
	}
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	summary, err := write(a.ctx, s.Authority, path, exporter.Options{
		Root: s.Home.Config.Root, Period: period, Witnessed: a.askWitnesses(s), Progress: a.Progress("Exported"),
	})
	if err != nil {
		return err
	}
	a.Say("Wrote %s to %s. It can be audited until %s, and after that with --allow-stale.", english.Count(summary.Actions, "action"), path, summary.Expires)
	return a.Result(struct {
		exportPlace
		*exporter.Summary
	}{place, summary}, "")
}
