package journal

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Known is what a verifier holds of a journal: an [Index] or a [Part].
type Known interface {
	Standing
	Roots() []*format.Entry
	Epoch(index int64) attest.ID
	// Extends checks that the journal begins with the one that somebody saw. If
	// too little is held to tell, the reason is [attest.JournalIncomplete].
	Extends(seen format.Tip, who string) error
	// LengthAt returns how many entries came before a log index, if that is known.
	LengthAt(index int64) (n int64, known bool)
}

// A Part is the entries that some excerpts hold. It answers as the whole journal
// would for the statements that they cover, and refuses to answer for others.
type Part struct {
	Entries []*format.Entry // in the order of the log

	head    *format.Head
	index   Index
	covered []subtree
}

// OpenPart reads the excerpts that belong to an authentic head.
func OpenPart(head *format.Head, lines *format.Unsigned) (*Part, error) {
	p, filed := &Part{head: head}, map[attest.ID][]position{}
	for _, excerpt := range lines.Excerpts {
		r := &excerptReader{Excerpt: excerpt}
		// Excerpts are unsigned, so a false one is passed over.
		if top, ok := r.read(subtree{}); !ok || !r.usedUp() || format.FromDigest(top[:]) != head.State {
			continue
		}
		p.covered = append(p.covered, r.covered...)
		for _, i := range r.filed {
			filed[i.id] = append(filed[i.id], i.at)
		}
	}
	if !p.covers(firstPosition) {
		return nil, attest.JournalIncomplete.Errorf("neither the whole journal nor an excerpt that fits its head is here, so revocations cannot be checked: %s", Refresh)
	}
	entries, err := readFiled(lines, filed)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 || entries[0].Previous != "" || entries[0].Op != format.OpRoot {
		return nil, attest.JournalForked.Errorf("the journal's tree does not begin with the root")
	}
	p.Entries = entries
	p.index.makeMaps()
	for i, e := range entries {
		if i > 0 && e.Index == entries[i-1].Index || e.Index >= head.Checkpoint.Size {
			return nil, attest.JournalForked.Errorf("the journal's tree has an entry for which the log has no place")
		}
		p.index.note(e)
	}
	return p, nil
}

// Refresh is the advice for evidence that says too little of the journal.
const Refresh = "bring it up to date with `countersign refresh PACKET --from FEED --root FINGERPRINT`"

// Advise returns an error with other advice in place of [Refresh].
func Advise(err error, advice string) error {
	if err == nil {
		return nil
	}
	return attest.ReasonOf(err).Errorf("%s", strings.Replace(err.Error(), Refresh, advice, 1))
}

// readFiled returns entries in the order of the log, if each is where it belongs.
func readFiled(lines *format.Unsigned, filed map[attest.ID][]position) (entries []*format.Entry, _ error) {
	ids := slices.Sorted(maps.Keys(filed))
	for _, id := range ids {
		e, err := ReadEntry(lines, id)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	for i, id := range ids {
		belongs := positionsOf(entries[i])
		if slices.ContainsFunc(filed[id], func(at position) bool { return !slices.Contains(belongs, at) }) {
			return nil, attest.JournalForked.Errorf("journal entry %s is filed where it does not belong", id.Short())
		}
	}
	slices.SortFunc(entries, func(a, b *format.Entry) int { return cmp.Compare(a.Index, b.Index) })
	return entries, nil
}

// ReadEntry returns the entry with an id.
func ReadEntry(lines *format.Unsigned, id attest.ID) (*format.Entry, error) {
	line := lines.Get(id)
	if line == nil {
		return nil, attest.JournalIncomplete.Errorf("journal entry %s is missing or was altered: %s", id.Short(), Refresh)
	}
	e, err := format.DecodeEntry(line)
	if errors.Is(err, format.ErrUnsupported) {
		return nil, attest.Unsupported.Errorf("journal entry %s was %v; use a newer release", id.Short(), err)
	} else if err != nil {
		return nil, attest.StatementMalformed.Errorf("journal entry %s is malformed: %v", id.Short(), err)
	}
	return e, nil
}

// An excerptReader uses up an excerpt, and notes what it shows.
type excerptReader struct {
	format.Excerpt
	covered []subtree
	filed   []filedEntry
}

type filedEntry struct {
	id attest.ID
	at position
}

func (r *excerptReader) usedUp() bool { return len(r.Shape)+len(r.Hashes)+len(r.Buckets) == 0 }

func (r *excerptReader) read(s subtree) (h tlog.Hash, ok bool) {
	if r.Shape == "" {
		return h, false
	}
	letter := r.Shape[0]
	r.Shape = r.Shape[1:]
	switch {
	case letter == shapeNode && s.depth < treeDepth:
		left, ok := r.read(s.half(0))
		if !ok {
			return h, false
		}
		right, ok := r.read(s.half(1))
		return tlog.NodeHash(left, right), ok
	case letter == shapeBucket && s.depth == treeDepth && len(r.Buckets) > 0 && len(r.Buckets[0]) > 0:
		for _, id := range r.Buckets[0] {
			r.filed = append(r.filed, filedEntry{id, s.first})
		}
		h, r.Buckets, r.covered = bucketHash(r.Buckets[0]), r.Buckets[1:], append(r.covered, s)
	case letter == shapeEmpty:
		r.covered = append(r.covered, s)
	case letter == shapeHash && len(r.Hashes) > 0:
		h, r.Hashes = r.Hashes[0], r.Hashes[1:]
	default:
		return h, false
	}
	return h, true
}

func (p *Part) covers(at position) bool {
	return slices.ContainsFunc(p.covered, func(s subtree) bool { return s.holds(at) })
}

// Stands is [Index.Stands], for a statement that the excerpts cover.
func (p *Part) Stands(e *attest.Envelope, index int64) error {
	err := p.index.Stands(e, index)
	if format.Check(e) != nil || attest.ReasonOf(err) == attest.Revoked {
		return err
	}
	if slices.ContainsFunc(bearingOn(e), func(at position) bool { return !p.covers(at) }) {
		return attest.ProofMissing.Errorf("nothing proves what the journal says of %s: %s", name(e), Refresh)
	}
	return err
}

// Roots implements [Known].
func (p *Part) Roots() []*format.Entry { return p.index.Roots() }

// Epoch implements [Known].
func (p *Part) Epoch(index int64) attest.ID { return p.index.Epoch(index) }

// LengthAt implements [Known].
func (*Part) LengthAt(int64) (n int64, known bool) { return 0, false }

// Extends implements [Known]. It goes by the head's trail, which is its signer's word.
func (p *Part) Extends(seen format.Tip, who string) error {
	tip, trail, d := p.head.Journal, p.head.Trail, digestOf(seen.Hash)
	switch back := int(tip.Length-seen.Length) * format.TrailStep; {
	case seen.Length > tip.Length:
		return rolledBack(tip.Length, seen, who)
	case seen == tip || seen == format.Tip{}:
		return nil
	case back > len(trail):
		return attest.JournalIncomplete.Errorf("the journal has grown too far past the one that %s saw for a packet alone to be compared with that: give the whole of it with --journal, or run `countersign refresh` with this --state", who)
	case back == 0 || !bytes.HasPrefix(trail[len(trail)-back:], d[:format.TrailStep]):
		return forked(seen, who)
	}
	return nil
}
