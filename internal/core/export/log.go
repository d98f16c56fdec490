package export

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Part is up to [PartSize] leaves.
type Part struct {
	First  int64
	Leaves []format.Leaf
	// Err is why the log could not be read past these leaves.
	Err error
}

// Parts yields the log in order.
func (f *Folder) Parts() iter.Seq[*Part] {
	return func(yield func(*Part) bool) {
		p := new(Part)
		p.Err = f.leaves(func(leaf format.Leaf) bool {
			p.Leaves = append(p.Leaves, leaf)
			if len(p.Leaves) < PartSize {
				return true
			}
			full := p
			p = &Part{First: p.First + PartSize}
			return yield(full)
		})
		if !errors.Is(p.Err, errStopped) && (p.Err != nil || len(p.Leaves) > 0) {
			yield(p)
		}
	}
}

var errStopped = errors.New("stopped")

func (f *Folder) leaves(yield func(format.Leaf) bool) error {
	info, err := fs.Lstat(f.files, f.path(LogFile))
	if err != nil {
		return attest.ExportIncomplete.Errorf("the export has no file %s", LogFile)
	}
	if !info.Mode().IsRegular() {
		return notOrdinary(f.path(LogFile))
	}
	file, err := f.files.Open(f.path(LogFile))
	if err != nil {
		return err
	}
	defer file.Close()
	text := bufio.NewReader(file)
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = text.Discard(len(start)) // they were just seen
	}
	rest := &io.LimitedReader{R: text}
	for d := jsontext.NewDecoder(rest); ; {
		rest.N = format.MaxPayload // or one endless value could fill the memory
		var leaf format.Leaf
		switch err := json.UnmarshalDecode(d, &leaf, json.RejectUnknownMembers(true)); {
		case errors.Is(err, io.EOF) && rest.N > 0:
			return nil
		case err != nil:
			return damaged(LogFile, err)
		case leaf.ID == "" || leaf.Time == 0 || !format.IsName(string(leaf.Kind)):
			return damaged(LogFile, errors.New("a leaf needs an id, a kind and a time"))
		case !yield(leaf):
			return errStopped
		}
	}
}
