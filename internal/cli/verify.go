package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

type verifyOptions struct {
	verify.Options
	journal, artifact, state, html string
	check                          func(*attest.Set, verify.Options) *verify.Report
}

func (a *app) verifyCommand() *cobra.Command {
	o := verifyOptions{check: verify.Packet}
	c := command("verify PACKET…", "Check evidence, offline, against a pinned fingerprint",
		"countersign verify merge.intoto.jsonl --root sha256:9d1c…", 1, -1, func(packets []string) error { return a.verify(packets, o) })
	verifyFlags(c, &o, "a `file` that the action must have published")
	c.Flags().StringVar(&o.html, "html", "", "write the report as one printable page to this `file`")
	return c
}

func verifyFlags(c *cobra.Command, o *verifyOptions, artifactUsage string) {
	pinFlag(c, &o.Root)
	f := c.Flags()
	f.StringVar(&o.journal, "journal", "", "a `file` from journal export, with later revocations")
	f.StringVar(&o.artifact, "artifact", "", artifactUsage)
	f.BoolVar(&o.AllowStale, "allow-stale", false, "accept an expired head, and give the verdict as of its date")
	f.StringVar(&o.state, "state", "", "a `file` that remembers the newest head, to catch an older or different journal")
	timeFlag(c, &o.Now, "at", "use this in place of the clock")
}

func (a *app) verify(paths []string, o verifyOptions) (err error) {
	if o.Now.IsZero() {
		o.Now = a.Now()
	}
	if o.journal != "" {
		if o.Journal, err = a.readSet(o.journal); err != nil {
			return err
		}
	}
	if o.artifact != "" {
		if o.Artifact, err = a.artifacts().ID(a.ctx, o.artifact); err != nil {
			return err
		}
	}
	packets := make([]*attest.Set, len(paths))
	for i, path := range paths {
		if packets[i], err = a.readSet(path); err != nil {
			return err
		}
	}
	reports := make([]*verify.Report, len(paths))
	if err := a.withState(o.state, func(memory *revocation.Memory) {
		o.Memory = memory
		for i, packet := range packets {
			reports[i] = o.check(packet, o.Options)
			if r := reports[i]; r.Reason == attest.StatementMissing && r.Attestation == nil && len(signed.Intakes(packet)) > 0 {
				a.say("%s holds an attestation, which `countersign attest verify` checks.", paths[i])
			}
		}
		if memory != nil {
			remember(memory, o.Root, o.Journal, packets)
		}
	}); err != nil {
		return err
	}
	return a.printVerdicts(paths, reports, o)
}

func remember(memory *revocation.Memory, pin attest.ID, journal *attest.Set, packets []*attest.Set) {
	for _, packet := range packets {
		all := new(attest.Set)
		if all.Merge(packet, cmp.Or(journal, packet)) == nil {
			memory.Remember(pin, all)
		}
	}
}

// withState lends fn the memory in a file, and saves it. With no file, fn gets nil.
func (a *app) withState(path string, fn func(*revocation.Memory)) error {
	if path == "" {
		fn(nil)
		return nil
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	memory := new(revocation.Memory)
	data, err := a.read(path, format.MaxArguments)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, memory)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return attest.BadInput.Errorf("%s cannot be read as a state file, so mend it or name a new one: %v", path, err)
	}
	fn(memory)
	if data, err = json.Marshal(memory); err != nil {
		return err
	}
	return a.write(path, append(data, '\n'))
}

func (a *app) printVerdicts(paths []string, reports []*verify.Report, o verifyOptions) error {
	var codes []int
	var packets []report.Packet
	for i, r := range reports {
		codes, packets = append(codes, attest.ExitCode(r.Err())), append(packets, report.Packet{Report: r, Name: paths[i], Root: o.Root})
	}
	if err := a.publishReport(o.html, func() ([]byte, error) { return report.HTML(packets, o.Now) }); err != nil {
		return err
	}
	for _, p := range packets {
		if o.html == "-" {
			break
		}
		if err := a.result(struct {
			Packet string `json:"packet"`
			*verify.Report
		}{p.Name, p.Report}, describeVerdict(p)); err != nil {
			return err
		}
	}
	for _, code := range []int{1, 2, 5, 4} {
		if slices.Contains(codes, code) {
			return exitCode(code)
		}
	}
	return nil
}

func describeVerdict(p report.Packet) string {
	if p.Attestation != nil {
		return p.Text(attestationStory(p.Attestation))
	}
	return p.Text(nil)
}
