package export

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"iter"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

const byteOrderMark = "\ufeff"

func (f *Folder) read(name string, limit int) ([]byte, error) {
	info, err := fs.Stat(f.files, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, attest.BadInput.Errorf("%s is not an ordinary file", name)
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

// Journal reads the journal's file. If that is absent, the bundle is empty.
func (f *Folder) Journal() (*Bundle, error) { return f.bundle(JournalFile) }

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
	data, err := f.text(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	set, lines, spare := new(attest.Set), 0, map[attest.ID]bool{}
	for d := jsontext.NewDecoder(bytes.NewBuffer(data)); err == nil; lines++ {
		value, fault := d.ReadValue()
		if fault != nil {
			if !errors.Is(fault, io.EOF) {
				err = damaged(name, fault)
			}
			break
		}
		if e := f.recent.envelope(value); e != nil {
			set.Add(e)
			spare[e.ID()] = true
		} else if line := value.Clone(); line.Canonicalize() == nil {
			format.LinesOf(set).Add(line)
			spare[format.Sum(line)] = true
		}
	}
	b := NewBundle(set)
	b.spare, b.foreign = spare, lines-len(spare)
	return b, err
}

// A cache holds the envelopes that were read last. An envelope remembers who
// opened it, so one that several files repeat has its signature checked once.
type cache struct {
	mu         sync.Mutex
	young, old map[[sha256.Size]byte]*attest.Envelope // by the hash of the line
}

const (
	cacheLines     = 2048    // in each generation
	cacheLineBytes = 4 << 10 // a longer line is not kept
)

// envelope returns the envelope on a line, or nil if there is none.
func (c *cache) envelope(line []byte) *attest.Envelope {
	key := sha256.Sum256(line)
	if e := c.keep(key, nil); e != nil {
		return e
	}
	e, err := attest.ParseEnvelope(line)
	if err != nil {
		return nil
	}
	switch format.KindOf(e) {
	case format.KindAction, format.KindDecision, format.KindGrant, format.KindClaim:
		if len(line) <= cacheLineBytes {
			return c.keep(key, e)
		}
	}
	return e
}

// keep returns the envelope under a key, which is e if there was none.
func (c *cache) keep(key [sha256.Size]byte, e *attest.Envelope) *attest.Envelope {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.young[key]; known != nil {
		return known
	}
	if known := c.old[key]; known != nil {
		e = known
	}
	if e != nil {
		if c.young == nil || len(c.young) == cacheLines {
			c.young, c.old = map[[sha256.Size]byte]*attest.Envelope{}, c.young
		}
		c.young[key] = e
	}
	return e
}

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
			if p.Leaves = append(p.Leaves, leaf); len(p.Leaves) < PartSize {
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
	if info, err := fs.Stat(f.files, LogFile); err != nil || !info.Mode().IsRegular() {
		return attest.ExportIncomplete.Errorf("the export has no file %s", LogFile)
	}
	file, err := f.files.Open(LogFile)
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
