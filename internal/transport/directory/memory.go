package directory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// Keeping says how a directory treats the file in which it remembers the
// newest journal that it has seen.
type Keeping int

const (
	// Consult reads the file and never writes it.
	Consult Keeping = iota
	// Try also saves what is newer, if it can.
	Try
	// Insist gives out no view that it could not save.
	Insist
)

// Remember has the directory refuse a journal that does not extend the one in a
// file, which several processes may share. Call it before the first [Directory.Sync].
func (d *Directory) Remember(path string, keeping Keeping) *Directory {
	d.file, d.keeping = path, keeping
	return d
}

// A mark is what it takes to tell whether a journal extends another. It is the
// first line of the file, and the journal follows as a packet would hold it.
type mark struct {
	Version  int         `json:"version"`
	Tip      format.Tip  `json:"tip"`
	Restores []attest.ID `json:"restores,omitempty"`
}

const markVersion = 1

func (v *View) mark() mark {
	return mark{Version: markVersion, Tip: v.Tip, Restores: v.restores}
}

func (v *View) extends(seen mark) bool {
	n := seen.Tip.Length
	return n <= 0 || n <= v.Tip.Length && v.index.Hash(n) == seen.Tip.Hash
}

// excuses reports whether v ends in a restore that the root has signed since.
func (v *View) excuses(seen mark) bool {
	return v.Epoch() != "" && v.Find(v.Epoch()) != nil && !slices.Contains(seen.Restores, v.Epoch())
}

// evidence returns the journal in the form that [revocation.Open] takes. The
// entries that a snapshot stood in for come from earlier, which may lack some.
func (v *View) evidence(earlier *format.Unsigned) (_ *attest.Set, whole bool) {
	set, whole := v.RootSet(), true
	set.Add(v.Head())
	if signer := v.Find(format.HeaderOf(v.Head()).Signer); signer != nil {
		set.Add(signer)
	}
	for n := range v.resumed {
		if line := earlier.Get(v.index.Hash(n + 1)); line != nil {
			format.LinesOf(set).Add(line)
		} else {
			whole = false
		}
	}
	for _, e := range v.entries {
		format.LinesOf(set).Add(e.Line)
	}
	return set, whole
}

// savedLines returns the lines of the directory's file, if a view lacks some entries.
// They are found by hash, so one that is damaged is merely missing.
func (d *Directory) savedLines(v *View) *format.Unsigned {
	lines := new(format.Unsigned)
	if v.resumed == 0 {
		return lines
	}
	data, _ := textfile.Read(d.file, format.MaxPacket)
	for line := range bytes.Lines(data) {
		lines.Add(bytes.TrimSpace(line))
	}
	return lines
}

// wholeEvidence is [View.evidence] with what the file has, or else the source.
func (d *Directory) wholeEvidence(ctx context.Context, v *View) (*attest.Set, error) {
	if set, whole := v.evidence(d.savedLines(v)); whole {
		return set, nil
	}
	all, err := d.source.Journal(ctx, 0)
	if err != nil {
		return nil, err
	}
	set, whole := v.evidence(format.LinesOf(all))
	if !whole {
		return nil, attest.JournalIncomplete.Errorf("the authority no longer has the journal's earlier entries")
	}
	return set, nil
}

func unreadable(path string, err error) error {
	return attest.Unavailable.Errorf("cannot read %s, the newest journal that was seen here: %v", path, err)
}

func readMark(path string) (m mark, _ error) {
	if path == "" {
		return m, nil
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, unreadable(path, err)
	}
	defer f.Close()
	if err := json.UnmarshalDecode(jsontext.NewDecoder(f), &m); err != nil {
		return m, unreadable(path, err)
	}
	if m.Version != markVersion {
		return m, unreadable(path, fmt.Errorf("it has version %d", m.Version))
	}
	return m, nil
}

// formerSuffix names the copy of a journal that a restore has replaced. The
// root may yet want the revocations in it.
const formerSuffix = ".former"

// Recall returns the journals that a file of [Directory.Remember] holds: the
// newest, and the last one that a restore cut short.
func Recall(path string) (journals []*attest.Set, _ error) {
	for _, path := range []string{path, path + formerSuffix} {
		data, err := textfile.Read(path, format.MaxPacket)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, unreadable(path, err)
		}
		_, lines, _ := bytes.Cut(data, []byte("\n"))
		set, err := attest.Parse(lines)
		if err != nil {
			return nil, unreadable(path, err)
		}
		journals = append(journals, set)
	}
	return journals, nil
}

// save puts v in the file, unless another process has saved something newer.
func (d *Directory) save(ctx context.Context, v *View) error {
	evidence, err := d.wholeEvidence(ctx, v)
	if err != nil {
		return err
	}
	path := d.file
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	seen, err := readMark(path)
	if err != nil {
		return err
	}
	if !v.extends(seen) {
		if !v.excuses(seen) {
			return nil
		}
		former, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := textfile.Replace(path+formerSuffix, former, 0o600); err != nil {
			return err
		}
	}
	first, err := json.Marshal(v.mark())
	if err != nil {
		return err
	}
	return textfile.Replace(path, slices.Concat(first, []byte("\n"), evidence.Bytes()), 0o600)
}

// A Listener is a [Source] that can be shown a journal, and freezes if it has lost part of it.
type Listener interface {
	Submit(ctx context.Context, statements *attest.Set) error
}

// show hands the source the newest journals that were seen here. Its answer
// changes nothing, since it is refused until the root has signed either way.
func (d *Directory) show(ctx context.Context, seen mark) {
	listener, ok := d.source.(Listener)
	if !ok {
		return
	}
	if d.view != nil && d.view.Tip != seen.Tip {
		evidence, _ := d.view.evidence(d.savedLines(d.view)) // its head is proof enough
		_ = listener.Submit(ctx, evidence)
	}
	if seen.Tip.Length == 0 {
		return
	}
	if journals, _ := Recall(d.file); len(journals) > 0 {
		_ = listener.Submit(ctx, journals[0])
	}
}
