package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

const byteOrderMark = "\ufeff"

func notOrdinary(name string) error {
	return attest.BadInput.Errorf("%s is not an ordinary file, and no link is followed", name)
}

func (f *Folder) read(name string, limit int) ([]byte, error) {
	info, err := fs.Lstat(f.files, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, notOrdinary(name)
	case info.Size() > int64(limit):
		return nil, format.OverLimit(name, limit, "bytes")
	}
	return fs.ReadFile(f.files, name)
}

func (f *Folder) text(name string) ([]byte, error) {
	data, err := f.read(name, format.MaxPacket)
	return bytes.TrimPrefix(data, []byte(byteOrderMark)), err
}

func damaged(name string, err error) error {
	return attest.ExportIncomplete.Errorf("%s is cut short or damaged, or is not UTF-8: %v", name, err)
}

// Journal reads the journal's file.
func (f *Folder) Journal() (*Bundle, error) {
	b, err := f.bundle(JournalFile)
	if err != nil {
		return nil, err
	}
	for range b.All() {
		return b, nil
	}
	return nil, attest.ExportIncomplete.Errorf("%s is missing, or holds no statement: ask for the export again", JournalFile)
}

// Statements reads the file for a part. If that is absent the bundle is empty,
// and if it is damaged the bundle holds what came before the damage.
func (f *Folder) Statements(p *Part, journal *Bundle) (*Bundle, error) {
	b, err := f.bundle(PartFile(p.First))
	b.journal = journal
	return b, err
}

// bundle is stricter than [attest.Parse], which passes over what it does not
// know: an export has to account for every line.
func (f *Folder) bundle(name string) (*Bundle, error) {
	data, err := f.text(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	set, lines, spare := new(attest.Set), 0, make(map[attest.ID]bool, 3*PartSize)
	// An exporter writes the envelopes first, one a line, so those need no search for their ends.
	for line := range bytes.Lines(data) {
		e := f.recent.envelope(bytes.TrimSuffix(line, []byte("\n")))
		if e == nil {
			break
		}
		set.Add(e)
		spare[e.ID()] = true
		data, lines = data[len(line):], lines+1
	}
	skipped := lines
	for d := jsontext.NewDecoder(bytes.NewBuffer(data)); err == nil; lines++ {
		value, fault := d.ReadValue()
		if fault != nil {
			if !errors.Is(fault, io.EOF) {
				err = damaged(name, fmt.Errorf("from line %d: %w", skipped+1, fault))
			}
			break
		}
		if e := f.recent.envelope(value); e != nil {
			set.Add(e)
			spare[e.ID()] = true
		} else if line := value.Clone(); line.Canonicalize() == nil {
			if c := new(format.Cosigned); name == JournalFile && format.Unmarshal(line, c) == nil && c.Type == format.KindCosigned.Type() {
				format.LinesOf(set).Cosigned = append(format.LinesOf(set).Cosigned, *c)
				continue
			}
			format.LinesOf(set).Add(line)
			spare[format.Sum(line)] = true
		}
	}
	b := NewBundle(set)
	b.spare, b.foreign = spare, lines-len(spare)-len(format.LinesOf(set).Cosigned)
	return b, err
}
