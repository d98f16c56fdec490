package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/assess/sample"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/verify"
)

type sampleOptions struct {
	size      int
	seed, dir string
}

func (o *sampleOptions) flags(c *cobra.Command) {
	f := c.Flags()
	f.Var(shell.Parsed(&o.size, "number", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > format.MaxListed {
			return 0, fmt.Errorf("want a number from 1 to %d", format.MaxListed)
		}
		return n, nil
	}), "sample", "draw this many actions, and write their packets")
	f.StringVar(&o.seed, "seed", "", "the `words` that decide the draw: choose them after the export has arrived")
	f.StringVar(&o.dir, "sample-dir", "", "a new `folder` for the sample, in place of one that is named after it")
}

func (o sampleOptions) check() error {
	switch {
	case o == sampleOptions{}:
		return nil
	case o.size == 0:
		return attest.BadInput.Errorf("--seed and --sample-dir go with --sample")
	case o.seed == "":
		return attest.BadInput.Errorf("--sample needs --seed: give any words that the export's maker could not have foreseen")
	case !utf8.ValidString(o.seed) || visible.Line(o.seed) != o.seed || strings.TrimSpace(o.seed) != o.seed:
		return attest.BadInput.Errorf("the seed %q has a character that cannot be seen, so nobody could type it again", o.seed)
	case o.dir == "":
		return nil
	}
	if entries, err := os.ReadDir(o.dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return attest.BadInput.Errorf("%s is in use, and two samples must not mix: name a new folder", o.dir)
	}
	return nil
}

// A writtenSample is a sample with the audit that it came from.
type writtenSample struct {
	Dir     string         `json:"dir,omitempty"` // which the list in that folder leaves out
	Root    attest.ID      `json:"root"`
	From    time.Time      `json:"from"`
	To      time.Time      `json:"to"`
	AsOf    time.Time      `json:"asOf"`
	Verdict verify.Verdict `json:"verdict"`
	*sample.Sample
}

// deliverSample writes a sample's packets and its list, and notes it in the
// report. It returns nil if none was asked for, or none can be drawn.
func (p Program) deliverSample(s *sample.Sample, page *report.Audit, files fs.FS, dir string) (*writtenSample, error) {
	if s.Size == 0 {
		return nil, nil
	}
	if !page.Whole() {
		page.Notes = append(page.Notes, "No sample was drawn, since the log could not be shown to be whole.")
		return nil, nil
	}
	packets, err := p.packetsOf(s, files)
	// A damaged export is for the verdict to tell of, and any other failure ends the command.
	if err != nil && (page.Err() == nil || attest.KindOf(err) == attest.Mistaken) {
		return nil, err
	}
	if err != nil {
		page.Notes = append(page.Notes, fmt.Sprintf("No sample was drawn, since %v.", err))
		return nil, nil
	}
	w := &writtenSample{Root: page.Root, From: page.From, To: page.To, AsOf: page.AsOf, Verdict: page.Verdict, Sample: s}
	list, err := json.Marshal(w, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	// The same draw comes to the same folder, and no other draw does.
	w.Dir = cmp.Or(dir, "sample-"+format.Sum(list).Short())
	if err := os.MkdirAll(w.Dir, 0o755); err != nil {
		return nil, err
	}
	for name, packet := range packets {
		if err := p.Write(filepath.Join(w.Dir, name), packet.Bytes()); err != nil {
			return nil, err
		}
	}
	// The list comes last, so a folder that has one is whole.
	if err := p.Write(filepath.Join(w.Dir, "sample.json"), append(list, '\n')); err != nil {
		return nil, err
	}
	p.Say("Wrote %s and sample.json to %s.", english.Count(len(packets), "packet"), w.Dir)
	page.Notes = append(page.Notes, w.notes()...)
	return w, nil
}

// packetsOf names a file for each action of a sample that has a packet, and returns the packets by that name.
func (p Program) packetsOf(s *sample.Sample, files fs.FS) (map[string]*attest.Set, error) {
	folder, err := export.Open(files)
	if err != nil {
		return nil, err
	}
	var ids []attest.ID
	for _, a := range s.Actions {
		ids = append(ids, a.ID)
	}
	found, err := folder.Packets(p.Context, ids)
	if err != nil {
		return nil, err
	}
	named := map[string]*attest.Set{}
	for i, id := range ids {
		if found[id] != nil {
			s.Actions[i].Packet = fmt.Sprintf("%04d-%s.intoto.jsonl", i+1, id.Short())
			named[s.Actions[i].Packet] = found[id]
		}
	}
	return named, nil
}

func (w *writtenSample) notes() []string {
	notes := []string{fmt.Sprintf("A sample of %d was drawn from %s with the seed “%s”, and is in %s. It is fair only if the seed was chosen after the export was made.",
		len(w.Actions), english.Count(w.Population, "claimed action"), w.Seed, w.Dir)}
	if w.Counted > 0 {
		notes = append(notes, fmt.Sprintf("The draw left out %s, for which there is never a packet.", english.Count(w.Counted, "counted call")))
	}
	if w.Verdict == verify.Invalid || w.Verdict == verify.Incomplete {
		notes = append(notes, fmt.Sprintf("The export is %s. An action whose statements it withholds cannot be drawn.", w.Verdict))
	}
	return notes
}

func (w *writtenSample) text() string {
	if w == nil || len(w.Actions) == 0 {
		return ""
	}
	var rows [][]string
	for _, a := range w.Actions {
		rows = append(rows, []string{a.ID.Short(), format.At(a.Time).String(), a.Tool, a.Actor, string(a.Verdict), cmp.Or(a.Packet, "no packet")})
	}
	return "\nSample\n" + visible.Indent(visible.Table(rows), "  ")
}
