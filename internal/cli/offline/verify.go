package offline

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

// VerifyOptions say how to check some files, and what to do with the reports.
type VerifyOptions struct {
	verify.Options
	journal, state, witnesses, html string
	artifacts                       []string

	Check func(*attest.Set, verify.Options) *verify.Report
	Story func(*verify.Attested) [][]string // tells of an attestation, if Check can report one
}

// VerifyCommand returns the command that checks packets.
func (p Program) VerifyCommand() *cobra.Command {
	o := VerifyOptions{Check: verify.Packet}
	c := shell.Command("verify PACKET…", "Check evidence, offline, against a pinned fingerprint",
		p.VerifyName+" merge.intoto.jsonl --root sha256:9d1c…", 1, -1, func(packets []string) error { return p.Verify(packets, o) })
	o.Flags(c, "a `file` that the action must have published")
	shell.DigestFlag(c, &o.Artifact, "the digest that it must have published, of something that has no file, such as an image")
	c.Flags().StringVar(&o.html, "html", "", "write the report as one printable page to this `file`")
	return c
}

// Flags adds the flags of a command that calls [Program.Verify].
func (o *VerifyOptions) Flags(c *cobra.Command, artifactUsage string) {
	shell.PinFlag(c, &o.Root)
	f := c.Flags()
	f.StringVar(&o.journal, "journal", "", "a `file` from journal export, with later revocations")
	f.Var(shell.Paths(&o.artifacts), "artifact", artifactUsage+", or a folder of them; give it again for more")
	f.BoolVar(&o.AllowStale, "allow-stale", false, "accept an expired head, and give the verdict as of its date")
	f.StringVar(&o.state, "state", "", "a `file` that remembers the newest head, to catch an older or different journal")
	WitnessFlag(c, &o.witnesses)
	shell.TimeFlag(c, &o.Now, "at", "use this in place of the clock")
}

// Verify checks each file, and ends with the exit code of the gravest verdict.
func (p Program) Verify(paths []string, o VerifyOptions) (err error) {
	if o.Now.IsZero() {
		o.Now = p.Now()
	}
	if o.Witnesses, err = p.ReadWitnesses(o.witnesses); err != nil {
		return err
	}
	if o.journal != "" {
		if o.Journal, err = p.ReadSet(o.journal); err != nil {
			return err
		}
	}
	for _, path := range o.artifacts {
		if err := p.compare(path, paths, &o.Options); err != nil {
			return err
		}
	}
	packets := make([]*attest.Set, len(paths))
	for i, path := range paths {
		if packets[i], err = p.ReadSet(path); err != nil {
			return err
		}
	}
	reports := make([]*verify.Report, len(paths))
	if err := p.WithState(o.state, func(memory *revocation.Memory) {
		o.Memory = memory
		for i, packet := range packets {
			reports[i] = o.Check(packet, o.Options)
			if r := reports[i]; r.Reason == attest.StatementMissing && r.Attestation == nil && len(signed.Intakes(packet)) > 0 {
				p.Say("%s holds an attestation, which `countersign attest verify` checks.", paths[i])
			}
		}
		if memory != nil {
			remember(memory, o.Root, o.Journal, packets)
		}
	}); err != nil {
		return err
	}
	return p.printVerdicts(paths, reports, o)
}

// compare adds a file or a folder to what the evidence must name. The evidence may lie in that folder.
func (p Program) compare(path string, evidence []string, o *verify.Options) error {
	reader := p.Artifacts()
	reader.Skip = evidence
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		id, err := reader.ID(p.Context, path)
		o.Artifacts = append(o.Artifacts, id)
		return err
	}
	files, err := reader.Files(p.Context, path)
	if err != nil {
		return err
	}
	whole, err := reader.Folders(p.Context, path)
	if err != nil {
		return err
	}
	folder := verify.Folder{Digest: format.DigestValues(whole)[0], Files: map[string]string{}}
	for i, f := range files {
		folder.Files[f.Name] = format.DigestValues(files[i : i+1])[0]
	}
	o.Folders = append(o.Folders, folder)
	return nil
}

func remember(memory *revocation.Memory, pin attest.ID, journal *attest.Set, packets []*attest.Set) {
	for _, packet := range packets {
		all := new(attest.Set)
		if all.Merge(packet, cmp.Or(journal, packet)) == nil {
			memory.Remember(pin, all)
		}
	}
}

func (p Program) printVerdicts(paths []string, reports []*verify.Report, o VerifyOptions) error {
	var codes []int
	var packets []report.Packet
	for i, r := range reports {
		codes, packets = append(codes, attest.ExitCode(r.Err())), append(packets, report.Packet{Report: r, Name: paths[i], Root: o.Root})
	}
	if err := p.publishReport(o.html, func() ([]byte, error) { return report.HTML(packets, o.Now) }); err != nil {
		return err
	}
	for _, packet := range packets {
		if o.html == "-" {
			break
		}
		var story [][]string
		if packet.Attestation != nil {
			story = o.Story(packet.Attestation)
		}
		if err := p.Result(struct {
			Packet string `json:"packet"`
			*verify.Report
		}{packet.Name, packet.Report}, packet.Text(story)); err != nil {
			return err
		}
	}
	for _, code := range []int{1, 2, 5, 4} {
		if slices.Contains(codes, code) {
			return shell.ExitCode(code)
		}
	}
	return nil
}
