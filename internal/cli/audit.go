package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
	"github.com/countersign/countersign/verify/sigstore"
)

type auditOptions struct {
	verify.AuditOptions
	state, html, csv string
}

func (a *app) auditCommand() *cobra.Command {
	var o auditOptions
	c := command("audit DIR", "Check, offline, that a period's log is whole and kept to the rules",
		"countersign audit q1 --root sha256:9d1c… --state audit.state --html q1.html", 1, 1, func(args []string) error { return a.audit(args[0], o) })
	pinFlag(c, &o.Root)
	f := c.Flags()
	f.BoolVar(&o.AllowStale, "allow-stale", false, "accept an expired head, and give the verdict as of its date")
	f.StringVar(&o.state, "state", "", "a `file` that remembers earlier audits, to show that this one extends them with no gap")
	f.StringVar(&o.html, "html", "", "write the report as one printable page to this `file`")
	f.StringVar(&o.csv, "csv", "", "write the list of actions to this `file`")
	timeFlag(c, &o.Now, "at", "use this in place of the clock")
	return c
}

func (a *app) audit(dir string, o auditOptions) (err error) {
	if o.html == "-" && o.csv == "-" {
		return attest.BadInput.Errorf("--html and --csv cannot both go to standard output")
	}
	if err := cmp.Or(a.writable(o.html), a.writable(o.csv), isFolder(dir)); err != nil {
		return err
	}
	if o.Now.IsZero() {
		o.Now = a.Now()
	}
	page := &report.Audit{Name: dir, Now: o.Now}
	o.Progress, o.Each, o.Foreign = a.progress("Checked"), page.Add, sigstore.Check
	if o.csv != "" {
		if page.Sheet, err = report.NewSheet(); err != nil {
			return err
		}
		defer page.Sheet.Close()
	}
	// What the replay remembers only grows, and by default the heap would be twice that.
	defer debug.SetGCPercent(debug.SetGCPercent(70))
	saved := a.withState(o.state, func(memory *revocation.Memory) {
		o.Memory = memory
		page.AuditReport, err = verify.Audit(a.ctx, os.DirFS(dir), o.AuditOptions)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	} else if saved != nil {
		return saved
	}
	if err := cmp.Or(a.publishReport(o.csv, page.CSV), a.publishReport(o.html, page.HTML)); err != nil {
		return err
	}
	if !a.answered {
		if err := a.result(page.AuditReport, page.Text()); err != nil {
			return err
		}
	}
	if code := attest.ExitCode(page.Err()); code != 0 {
		return exitCode(code)
	}
	return nil
}

func isFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return attest.BadInput.Errorf("%s is not a folder: give what `countersign export --dir` wrote, or check one packet with `countersign verify`", dir)
	}
	return err
}

// publishReport writes a report, if a file was named for it.
func (a *app) publishReport(path string, content func() ([]byte, error)) error {
	if path == "" {
		return nil
	}
	data, err := content()
	if err == nil {
		err = a.write(path, data)
	}
	if err == nil && path != "-" {
		a.say("Wrote %s.", path)
	}
	return err
}

// progress returns a function that says, every few seconds, how far a pass
// over the log has come.
func (a *app) progress(verb string) func(done, total int64) {
	last := a.Now()
	return func(done, total int64) {
		if now := a.Now(); now.Sub(last) >= 2*time.Second && total > 0 {
			last = now
			a.say("%s %d of %d entries (%d%%).", verb, done, total, 100*done/total)
		}
	}
}

func (a *app) extractCommand() *cobra.Command {
	var output string
	c := command("extract DIR ID", "Write one action's packet from an export, offline",
		"countersign extract q1 3f2a9c -o merge.intoto.jsonl", 2, 2, func(args []string) error {
			digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(args[1])), "sha256:")
			if len(digits) < 4 || !format.IsHex(digits) {
				return attest.BadInput.Errorf("%.80q is not an id: give at least its first 4 hex digits", args[1])
			}
			if err := isFolder(args[0]); err != nil {
				return err
			}
			folder, err := export.Open(os.DirFS(args[0]))
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			packet, err := folder.Packet(a.ctx, digits)
			if err != nil {
				return err
			}
			return a.deliver(output, "packet", packet)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return c
}
