package offline

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

type auditOptions struct {
	verify.AuditOptions
	state, witnesses, html, csv string
}

// AuditCommand returns the command that checks an export.
func (p Program) AuditCommand() *cobra.Command {
	var o auditOptions
	c := shell.Command("audit DIR", "Check, offline, that a period's log is whole and kept to the rules",
		p.Name+" audit q1 --root sha256:9d1c… --state audit.state --html q1.html", 1, 1, func(args []string) error { return p.audit(args[0], o) })
	shell.PinFlag(c, &o.Root)
	f := c.Flags()
	f.BoolVar(&o.AllowStale, "allow-stale", false, "accept an expired head, and give the verdict as of its date")
	f.StringVar(&o.state, "state", "", "a `file` that remembers earlier audits, to show that this one extends them with no gap")
	f.StringVar(&o.html, "html", "", "write the report as one printable page to this `file`")
	f.StringVar(&o.csv, "csv", "", "write the list of actions to this `file`")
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
	if err := p.isFolder(dir); err != nil {
		return err
	}
	if o.Witnesses, err = p.ReadWitnesses(o.witnesses); err != nil {
		return err
	}
	if o.Now.IsZero() {
		o.Now = p.Now()
	}
	page := &report.Audit{Name: dir, Now: o.Now}
	o.Progress, o.Each, o.Foreign = p.Progress("Checked"), page.Add, p.Foreign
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
		page.AuditReport, err = verify.Audit(p.Context, os.DirFS(dir), o.AuditOptions)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if saved != nil {
		return saved
	}
	if err := p.publishReport(o.csv, page.CSV); err != nil {
		return err
	}
	if err := p.publishReport(o.html, page.HTML); err != nil {
		return err
	}
	if !p.Answered {
		if err := p.Result(page.AuditReport, page.Text()); err != nil {
			return err
		}
	}
	if code := attest.ExitCode(page.Err()); code != 0 {
		return shell.ExitCode(code)
	}
	return nil
}

func (p Program) isFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return attest.BadInput.Errorf("%s is not a folder: give what `countersign export --dir` wrote, or check one packet with `%s`", dir, p.VerifyName)
	}
	return err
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
