package format

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Lines is the unsigned part of a packet. Like [Payload] it has no exported
// methods, so that a public type can embed it; [LinesOf] is the way in.
type Lines struct{ unsigned Unsigned }

func (l *Lines) lined() *Unsigned { return &l.unsigned }

// LinesOf returns the unsigned lines of anything that embeds [Lines].
func LinesOf(holder interface{ lined() *Unsigned }) *Unsigned { return holder.lined() }

// Unsigned holds the lines that prove, and the entries and records that are found by hash.
type Unsigned struct {
	Proofs   []Proof
	Excerpts []Excerpt
	Cosigned []Cosigned
	hashed   map[ID][]byte
	order    []ID
}

// Parse takes in a JSON object whose member "type" is lineType, if it is ours.
func (u *Unsigned) Parse(lineType string, object []byte) error {
	kind := KindOfType(lineType)
	if kind == "" {
		return nil
	}
	// A proof needs this too: tlog cannot read a hash in which a writer escaped the slashes.
	canonical := jsontext.Value(bytes.Clone(object))
	if err := canonical.Canonicalize(); err != nil {
		return err
	}
	switch {
	case kind == KindEntry || kind == KindRecord:
		u.Add(canonical)
	case lineType == KindProof.Type():
		return parseInto(&u.Proofs, canonical)
	case lineType == KindExcerpt.Type():
		return parseInto(&u.Excerpts, canonical)
	case lineType == KindCosigned.Type():
		return parseInto(&u.Cosigned, canonical)
	}
	return nil
}

func parseInto[T any](list *[]T, canonical []byte) error {
	var line T
	if err := Unmarshal(canonical, &line); err != nil {
		return err
	}
	*list = append(*list, line)
	return nil
}

// Cut takes in the unsigned line with which text begins, and returns what
// follows it. It accepts only what [Unsigned.Encode] writes for this release.
func (u *Unsigned) Cut(text []byte) (rest []byte, ok bool) {
	r := reader{rest: text}
	switch {
	case bytes.HasPrefix(text, []byte(`{"hashes":`)):
		return cutInto(&u.Proofs, &r, func(p *Proof) bool { return p.Type == KindProof.Type() })
	case bytes.HasPrefix(text, []byte(`{"buckets":`)):
		return cutInto(&u.Excerpts, &r, func(e *Excerpt) bool { return e.Type == KindExcerpt.Type() })
	case bytes.HasPrefix(text, []byte(`{"cosignatures":`)):
		return cutInto(&u.Cosigned, &r, func(c *Cosigned) bool { return c.Type == KindCosigned.Type() })
	case bytes.HasPrefix(text, []byte(`{"id":`)), bytes.HasPrefix(text, []byte(`{"cutoff":`)):
		var e Entry
		ok = r.read(&e) == nil && e.Type == KindEntry.Type()
	default:
		var record Record
		ok = r.read(&record) == nil && record.Type == KindRecord.Type()
	}
	if !ok || !r.exact() {
		return nil, false
	}
	u.Add(bytes.Clone(text[:len(text)-len(r.rest)]))
	return r.rest, true
}

func cutInto[T any](list *[]T, r *reader, typed func(*T) bool) (rest []byte, ok bool) {
	var line T
	if r.read(&line) != nil || !r.exact() || !typed(&line) {
		return nil, false
	}
	*list = append(*list, line)
	return r.rest, true
}

// Add adds an entry or a record in its RFC 8785 form.
func (u *Unsigned) Add(canonical []byte) { u.add(Sum(canonical), canonical) }

func (u *Unsigned) add(id ID, canonical []byte) {
	if u.hashed == nil {
		u.hashed = make(map[ID][]byte)
	}
	if u.hashed[id] == nil {
		u.hashed[id] = canonical
		u.order = append(u.order, id)
	}
}

// Get returns the entry or record with this id, or nil.
func (u *Unsigned) Get(id ID) []byte { return u.hashed[id] }

// Merge adds every line of other.
func (u *Unsigned) Merge(other *Unsigned) {
	for _, id := range other.order {
		u.add(id, other.hashed[id])
	}
	u.Proofs = append(u.Proofs, other.Proofs...)
	u.Excerpts = append(u.Excerpts, other.Excerpts...)
	u.Cosigned = append(u.Cosigned, other.Cosigned...)
}

// Encode returns each line as JSON.
func (u *Unsigned) Encode() [][]byte {
	encoded := make([][]byte, 0, len(u.order)+len(u.Proofs))
	for _, id := range u.order {
		encoded = append(encoded, u.hashed[id])
	}
	return appendEncoded(appendEncoded(appendEncoded(encoded, u.Proofs), u.Excerpts), u.Cosigned)
}

func appendEncoded[T any](encoded [][]byte, lines []T) [][]byte {
	for _, l := range lines {
		line, _ := Marshal(l) // its strings came out of JSON, or are ASCII
		encoded = append(encoded, line)
	}
	return encoded
}
