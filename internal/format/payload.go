// Package format is the wire format: the structs that get signed or hashed,
// their one encoding, and the size limits. docs/format.md specifies it.
//
// Nothing here checks a signature. Members are declared in the order in which
// RFC 8785 writes them. A released version of a kind never gains a member,
// because an old verifier must not ignore a new restriction: what is safe to
// ignore goes in Ext, and anything else needs a new version of the kind.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// The in-toto identifiers of a statement, and of an envelope that holds one.
const (
	StatementType = "https://in-toto.io/Statement/v1"
	PayloadType   = "application/vnd.in-toto+json"
)

// A Predicate is the content of one kind of statement.
type Predicate interface {
	Kind() Kind
	header() Header
	subjects() []subject
	// validate checks what needs no other statement to be checked.
	validate() error
}

// A Header says who must have signed a statement. Its members keep their
// meaning in every version, so that even a statement that this release cannot
// read can be told from a forgery.
type Header struct {
	Previous ID `json:"previous"` // for a root, the version before it
	Root     ID `json:"root"`     // the root whose keys sign it
	Signer   ID `json:"signer"`   // or the certificate whose key does
}

type statement[P any] struct {
	Type          string    `json:"_type"`
	Predicate     P         `json:"predicate"`
	PredicateType string    `json:"predicateType"`
	Subject       []subject `json:"subject"`
}

type subject struct {
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Name string `json:"name"`
}

func about(name string, id ID) []subject {
	s := subject{Name: name}
	s.Digest.SHA256 = id.Hex()
	return []subject{s}
}

// A Payload is the signed bytes of an envelope, decoded at most once.
//
// It has no exported methods, so a public type can embed it and stay opaque
// outside this module.
type Payload struct {
	data        []byte
	payloadType string

	once      sync.Once
	kind      Kind
	version   int
	header    Header
	predicate Predicate
	holder    [2]ID // of a certificate: its key and its principal
	err       error
}

// A Carrier is anything that embeds a [Payload].
type Carrier interface{ carried() *Payload }

func (p *Payload) carried() *Payload { return p }

// NewPayload wraps bytes that may hold anything.
func NewPayload(data []byte) *Payload { return &Payload{data: data, payloadType: PayloadType} }

// NewTypedPayload is [NewPayload] for an envelope's content. What was signed
// under a type other than [PayloadType] is never ours, whatever it looks like.
func NewTypedPayload(payloadType string, data []byte) *Payload {
	p := &Payload{data: data, payloadType: payloadType}
	if payloadType != PayloadType {
		p.once.Do(func() { p.err = fmt.Errorf("its payload type is %.80q, and not %s", payloadType, PayloadType) })
	}
	return p
}

// Encode returns the statement that says p. It fails if readers would refuse it.
func Encode(p Predicate) (*Payload, error) { return EncodeIn(p, NewPayload) }

// EncodeIn is [Encode] for any carrier. The carrier keeps what the check
// decoded, which shares no memory with p.
func EncodeIn[C Carrier](p Predicate, wrap func([]byte) C) (none C, _ error) {
	if err := p.validate(); err != nil {
		return none, fmt.Errorf("%s: %w", p.Kind(), err)
	}
	data, err := Marshal(&statement[Predicate]{StatementType, p, p.Kind().Type(), p.subjects()})
	if err != nil {
		return none, fmt.Errorf("%s: %w", p.Kind(), err)
	}
	carrier := wrap(data)
	if err := Check(carrier); err != nil {
		return none, fmt.Errorf("%s: %w", p.Kind(), err)
	}
	return carrier, nil
}

// Bytes returns the exact signed bytes.
func Bytes(c Carrier) []byte { return c.carried().data }

// KindOf returns what a payload says that it is, or "" if it is not ours.
func KindOf(c Carrier) Kind { return c.carried().parsed().kind }

// VersionOf returns the version of its kind that a well-formed payload has.
func VersionOf(c Carrier) int { return c.carried().parsed().version }

// HeaderOf returns who a payload says signed it.
func HeaderOf(c Carrier) Header { return c.carried().parsed().header }

// HolderOf returns the ids of a well-formed certificate's key and principal.
// Every use of the key asks whether either is revoked, so they are hashed once.
func HolderOf(c Carrier) (key, principal ID) {
	holder := c.carried().parsed().holder
	return holder[0], holder[1]
}

// Check reports whether a payload is a well-formed statement of a known kind.
func Check(c Carrier) error { return c.carried().parsed().err }

// PredicateOf is [Decode] for any kind. It returns nil if [Check] fails.
func PredicateOf(c Carrier) Predicate {
	if p := c.carried().parsed(); p.err == nil {
		return p.predicate
	}
	return nil
}

// Decode returns a payload's predicate, which callers share and must not
// change. It says nothing of who signed it.
func Decode[T any, P interface {
	*T
	Predicate
}](c Carrier) (*T, error) {
	p := c.carried().parsed()
	if want := P(nil).Kind(); p.kind != want {
		return nil, fmt.Errorf("not a %s statement", want)
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.predicate.(P), nil
}

func (p *Payload) parsed() *Payload {
	p.once.Do(func() {
		// A well-formed payload shows its kind near its end, which saves a pass.
		const marker = `"predicateType":"`
		tail := p.data[max(0, bytes.LastIndex(p.data, []byte(marker))):]
		hint, _, _ := bytes.Cut(bytes.TrimPrefix(tail, []byte(marker)), []byte(`"`))
		p.decodeAs(string(hint))
		if p.err == nil {
			return
		}
		var loose statement[Header]
		if err := json.Unmarshal(p.data, &struct {
			Predicate     *Header `json:"predicate"`
			PredicateType *string `json:"predicateType"`
		}{&loose.Predicate, &loose.PredicateType}); err != nil {
			p.kind, p.err = "", err
			return
		}
		p.header = loose.Predicate
		p.decodeAs(loose.PredicateType)
	})
	return p
}

func (p *Payload) decodeAs(predicateType string) {
	p.kind = KindOfType(predicateType)
	p.version = p.kind.versionOfType(predicateType)
	decode, known := decoders[p.kind]
	switch {
	case len(p.data) > MaxPayload:
		p.err = OverLimit("a statement", MaxPayload, "bytes")
	case !known || p.version == 0:
		p.err = fmt.Errorf("%w: predicate type %.80q", ErrUnsupported, predicateType)
	default:
		p.predicate, p.err = decode(p.data, p.version)
		if p.err == nil {
			p.header = p.predicate.header()
		}
		if c, ok := p.predicate.(*Certificate); ok {
			p.holder = [2]ID{c.Key.ID(), PrincipalID(c.Principal)}
		}
	}
}

func decode[T any, P interface {
	*T
	Predicate
}](data []byte, version int) (Predicate, error) {
	var s statement[T]
	if err := Unmarshal(data, &s); err != nil {
		return nil, err
	}
	p := P(&s.Predicate)
	if s.Type != StatementType || s.PredicateType != p.Kind().TypeAt(version) {
		return nil, errors.New("not an in-toto Statement v1 of this kind")
	}
	if grown, ok := Predicate(p).(grown); ok && version == 1 && grown.needsVersion2() {
		return nil, fmt.Errorf("%w: it has a member that version 1 lacks", ErrUnsupported)
	}
	if err := p.validate(); err != nil {
		return nil, err
	}
	if !slices.Equal(s.Subject, p.subjects()) {
		return nil, errors.New("its subjects differ from its predicate")
	}
	return p, nil
}
