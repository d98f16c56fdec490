package offline

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/assess/sample"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

type auditOptions struct {
	verify.AuditOptions
	state, witnesses, html, csv string
	sample                      sampleOptions
}

// AuditCommand returns the command that checks an export.
func (p Program) AuditCommand() *cobra.Command {
	var o auditOptions
	c := shell.Command("audit DIR", "Check, offline, that the log in an export's folder or zip is whole and kept to the rules",
		p.Name+" audit q1 --root sha256:9d1c… --state audit.state --html q1.html", 1, 1, func(args []string) error { return p.audit(args[0], o) })
	shell.PinFlag(c, &o.Root)
	f := c.Flags()
	f.BoolVar(&o.AllowStale, "allow-stale", false, "accept an expired head, and give the verdict as of its date")
	f.StringVar(&o.state, "state", "", "a `file` that remembers earlier audits, to show that this one extends them with no gap")
	f.StringVar(&o.html, "html", "", "write the report as one printable page to this `file`")
	f.StringVar(&o.csv, "csv", "", "write the list of actions to this `file`")
	o.sample.flags(c)
	WitnessFlag(c, &o.witnesses)
	shell.TimeFlag(c, &o.Now, "at", "use this in place of the clock")
	return c
}

func (p Program) audit(dir string, o auditOptions) (err error) {
	if o.html == "-" && o.csv == "-" {
		return attest.BadInput.Errorf("--html and --csv cannot both go to standard output")
	}
	if err := p.Writable(o.html); err != nil {
		return err
	}
	if err := p.Writable(o.csv); err != nil {
		return err
	}
	if err := notOver(dir, o.html, o.csv, o.state); err != nil {
		return err
	}
	if err := o.sample.check(); err != nil {
		return err
	}
	files, done, err := p.openExport(dir)
	if err != nil {
		return err
	}
	defer done()
	if o.Witnesses, err = p.ReadWitnesses(o.witnesses); err != nil {
		return err
	}
	if o.Now.IsZero() {
		o.Now = p.Now()
	}
	page := &report.Audit{Name: dir, Now: o.Now}
	draw := &sample.Sample{Seed: o.sample.seed, Size: o.sample.size}
	o.Progress, o.Foreign = p.Progress("Checked"), p.Foreign
	o.Each = func(action *verify.AuditedAction) {
		page.Add(action)
		draw.Add(action)
	}
	if o.csv != "" {
		if page.Sheet, err = report.NewSheet(); err != nil {
			return err
		}
		defer page.Sheet.Close()
	}
	// What the replay remembers only grows, and by default the heap would be twice that.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	saved := p.WithState(o.state, func(memory *revocation.Memory) {
		o.Memory = memory
		page.AuditReport, err = verify.Audit(p.Context, files, o.AuditOptions)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if saved != nil {
		return saved
	}
	drawn, err := p.deliverSample(draw, page, files, o.sample.dir)
	if err != nil {
		return err
	}
	if err := p.publishSheet(o.csv, page); err != nil {
		return err
	}
	if err := p.publishReport(o.html, page.HTML); err != nil {
		return err
	}
	if !p.Answered {
		if err := p.Result(struct {
			*verify.AuditReport
			Sample *writtenSample `json:"sample,omitzero"`
		}{page.AuditReport, drawn}, page.Text()+drawn.text()); err != nil {
			return err
		}
	}
	if code := attest.ExitCode(page.Err()); code != 0 {
		return shell.ExitCode(code)
	}
	return nil
}

// publishReport writes a report, if a file was named for it.
func (p Program) publishReport(path string, content func() ([]byte, error)) error {
	if path == "" {
		return nil
	}
	data, err := content()
	if err == nil {
		err = p.Write(path, data)
	}
	if err == nil && path != "-" {
		p.Say("Wrote %s.", path)
	}
	return err
}
