package journal

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"sort"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Tree files a journal's entries by the ids that they are about, so that a
// few hashes prove what the journal says of an id, or that it says nothing.
// Each call reads and writes only the pages on the way to its ids.
type Tree struct{ Pages }

// Pages is where a [Tree] is kept. An absent name has the value "".
type Pages interface {
	Get(name string) string
	Set(name, value string)
}

// NewTree returns a tree of these entries, the first of a journal, in memory.
func NewTree(entries ...Traced) Tree {
	t := Tree{memoryPages{}}
	t.Add(0, entries...)
	return t
}

type memoryPages map[string]string

func (m memoryPages) Get(name string) string { return m[name] }
func (m memoryPages) Set(name, value string) { m[name] = value }

// An item is an entry at one of its positions.
type item struct {
	at     position
	number int64 // of entries before it
	id     digest
}

// A page is a subtree. A small one lists its items, by position and then in the
// journal's order. A large one has the hashes of its halves, which have pages of their own.
type page struct {
	items  []item
	halves []tlog.Hash
}

const (
	pageItems = 16
	itemSize  = 8 + 8 + len(digest{})
)

// A subtree is the positions that begin with the first depth bits of one.
type subtree struct {
	first position
	depth int
}

func (s subtree) half(i int) subtree {
	if i == 1 {
		s.first = s.first.rightAt(s.depth)
	}
	return subtree{s.first, s.depth + 1}
}

func (s subtree) holds(p position) bool { return p.upTo(s.depth) == s.first }

// halve parts what is sorted by position between the halves of a subtree.
func halve[T any](s subtree, sorted []T, at func(T) position) [2][]T {
	right := s.half(1).first
	i := sort.Search(len(sorted), func(i int) bool { return at(sorted[i]) >= right })
	return [2][]T{sorted[:i], sorted[i:]}
}

func (i item) position() position { return i.at }

func (s subtree) name() string { return fmt.Sprintf("tree/%d/%x", s.depth, uint64(s.first)) }

// read takes a damaged page for an empty one. The hashes then differ from the
// head's or the journal's, so that no proof holds and an audit objects.
func (t Tree) read(s subtree) (p page) {
	data, _ := base64.StdEncoding.DecodeString(t.Get(s.name()))
	if len(data) == 2*tlog.HashSize && s.depth < treeDepth { // which is no multiple of itemSize
		return page{halves: []tlog.Hash{tlog.Hash(data), tlog.Hash(data[tlog.HashSize:])}}
	}
	for ; len(data) >= itemSize; data = data[itemSize:] {
		p.items = append(p.items, item{position(number(data)), number(data[8:]), digest(data[16:])}) //nolint:gosec // it undoes write
	}
	return p
}

func (t Tree) write(s subtree, p page) {
	var data []byte
	for _, h := range p.halves {
		data = append(data, h[:]...)
	}
	for _, i := range p.items {
		data = append(appendNumber(appendNumber(data, int64(i.at)), i.number), i.id[:]...) //nolint:gosec // read undoes it
	}
	t.Set(s.name(), base64.StdEncoding.EncodeToString(data))
}

// Add files the entries that come after the first n.
func (t Tree) Add(n int64, entries ...Traced) {
	var items []item
	for i, e := range entries {
		for _, at := range positionsOf(e.Entry) {
			items = append(items, item{at, n + int64(i), digestOf(format.Sum(e.Line))})
		}
	}
	if len(items) > 0 {
		t.add(subtree{}, items)
	}
}

// add files some items, and returns the subtree's new hash.
func (t Tree) add(s subtree, items []item) tlog.Hash {
	p := t.read(s)
	items = append(p.items, items...)
	slices.SortFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.number, b.number)) })
	if p.halves == nil && (len(items) <= pageItems || s.depth == treeDepth) {
		t.write(s, page{items: items})
		return hashItems(s, items)
	}
	p = page{halves: append(p.halves, tlog.Hash{}, tlog.Hash{})[:2]}
	for i, some := range halve(s, items, item.position) {
		if len(some) > 0 {
			p.halves[i] = t.add(s.half(i), some)
		}
	}
	t.write(s, p)
	return p.hash(s)
}

func (p page) hash(s subtree) tlog.Hash {
	if p.halves != nil {
		return tlog.NodeHash(p.halves[0], p.halves[1])
	}
	return hashItems(s, p.items)
}

func hashItems(s subtree, items []item) tlog.Hash {
	switch {
	case len(items) == 0:
		return tlog.Hash{}
	case s.depth == treeDepth:
		return bucketHash(idsOf(items))
	}
	halves := halve(s, items, item.position)
	return tlog.NodeHash(hashItems(s.half(0), halves[0]), hashItems(s.half(1), halves[1]))
}

func idsOf(items []item) (ids []attest.ID) {
	for _, i := range items {
		ids = append(ids, format.FromDigest(i.id[:]))
	}
	return ids
}

// Hash returns a head's [format.Head.State].
func (t Tree) Hash() attest.ID {
	h := t.read(subtree{}).hash(subtree{})
	return format.FromDigest(h[:])
}

// CheckHead checks what a head says of a whole journal, whose tree has a hash.
// A packet's verifier has only the head's word for these.
func CheckHead(h *format.Head, x *Index, state attest.ID) error {
	if h.State != "" && h.State != state || !bytes.HasSuffix(x.Trail(), h.Trail) {
		return attest.JournalForked.Errorf("the head misstates its own journal, so a packet under it could hide a revocation")
	}
	return nil
}

// Prove adds to a set all that the journal says of its statements, with the proof
// that it says no more. The function line returns the entry that has n others before it.
func (t Tree) Prove(set *attest.Set, line func(n int64) []byte) {
	wanted := []position{firstPosition}
	for e := range set.All() {
		if kind := format.KindOf(e); kind != format.KindRoot && kind != format.KindHead && format.Check(e) == nil {
			wanted = append(wanted, bearingOn(e)...)
		}
	}
	slices.Sort(wanted)
	p := &prover{Tree: t}
	p.open(subtree{}, t.read(subtree{}), wanted)
	slices.Sort(p.numbers)
	lines := format.LinesOf(set)
	for _, n := range slices.Compact(p.numbers) {
		lines.Add(line(n))
	}
	p.excerpt.Shape, p.excerpt.Type = string(p.shape), format.KindExcerpt.Type()
	lines.Excerpts = append(lines.Excerpts, p.excerpt)
}

// The letters of an excerpt's shape.
const (
	shapeNode   = 'n'
	shapeBucket = 'b'
	shapeEmpty  = 'e'
	shapeHash   = 'h'
)

type prover struct {
	Tree
	excerpt format.Excerpt
	shape   []byte
	numbers []int64
}

// open describes a subtree in which some positions are wanted.
func (p *prover) open(s subtree, pg page, wanted []position) {
	switch {
	case pg.halves == nil && len(pg.items) == 0:
		p.shape = append(p.shape, shapeEmpty)
		return
	case s.depth == treeDepth:
		p.shape, p.excerpt.Buckets = append(p.shape, shapeBucket), append(p.excerpt.Buckets, idsOf(pg.items))
		for _, i := range pg.items {
			p.numbers = append(p.numbers, i.number)
		}
		return
	}
	p.shape = append(p.shape, shapeNode)
	items := halve(s, pg.items, item.position)
	for i, some := range halve(s, wanted, func(at position) position { return at }) {
		switch half := s.half(i); {
		case len(some) > 0 && pg.halves != nil:
			p.open(half, p.read(half), some)
		case len(some) > 0:
			p.open(half, page{items: items[i]}, some)
		case pg.halves != nil:
			p.leaveOut(pg.halves[i])
		default:
			p.leaveOut(hashItems(half, items[i]))
		}
	}
}

func (p *prover) leaveOut(h tlog.Hash) {
	if h == (tlog.Hash{}) {
		p.shape = append(p.shape, shapeEmpty)
		return
	}
	p.shape, p.excerpt.Hashes = append(p.shape, shapeHash), append(p.excerpt.Hashes, h)
}
