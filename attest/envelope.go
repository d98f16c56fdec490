// Package attest signs and opens in-toto statements in DSSE envelopes, and
// holds the ids and reason codes that the other packages share.
//
// Call [Parse] on a packet or a journal to get a [Set], and hand that to
// package verify, grant or revocation. An [Envelope] gives up its content only
// to [Envelope.Open], under a key.
package attest

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/countersign/countersign/internal/format"
)

// An ID is a SHA-256 digest, written "sha256:" and 64 lower-case hex digits.
// A statement's id is that of its payload, so adding, dropping or re-encoding
// a signature never makes a new statement.
type ID = format.ID

// ParseID reads an id or a root fingerprint.
func ParseID(s string) (ID, error) { return format.ParseID(s) }

// A Signer makes signatures.
type Signer interface {
	// KeyID is written beside the signature, as a hint.
	KeyID() ID
	Sign(message []byte) ([]byte, error)
}

// A Verifier checks signatures. Its values must be comparable, and equal ones
// must give equal answers, because an [Envelope] remembers which opened it.
type Verifier interface {
	Verify(message, signature []byte) bool
}

type payload = format.Payload

// An Envelope is a statement with its signatures. It is immutable, and safe
// for concurrent use.
type Envelope struct {
	*payload
	id          ID
	payloadType string
	signatures  []signature

	mu     sync.Mutex
	opened []Verifier
}

type signature struct {
	KeyID string
	Sig   []byte
}

// New returns an envelope around an in-toto statement, with no signature yet.
func New(statement []byte) *Envelope {
	return wrap(format.PayloadType, bytes.Clone(statement))
}

func wrap(payloadType string, data []byte) *Envelope {
	return &Envelope{payload: format.NewTypedPayload(payloadType, data), id: format.Sum(data), payloadType: payloadType}
}

// ID returns the statement's id.
func (e *Envelope) ID() ID { return e.id }

// Sign returns e with one more signature.
func (e *Envelope) Sign(s Signer) (*Envelope, error) {
	sig, err := s.Sign(e.message())
	if err != nil {
		return nil, err
	}
	return e.with([]signature{{string(s.KeyID()), sig}})
}

// Open returns the payload if one of the signatures is v's.
func (e *Envelope) Open(v Verifier) ([]byte, error) {
	if !e.SignedBy(v) {
		return nil, SignatureInvalid.Errorf("no signature is by the expected key")
	}
	return bytes.Clone(format.Bytes(e)), nil
}

// SignedBy reports whether one of the signatures is v's.
func (e *Envelope) SignedBy(v Verifier) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !slices.Contains(e.opened, v) {
		message := e.message()
		if !slices.ContainsFunc(e.signatures, func(s signature) bool { return v.Verify(message, s.Sig) }) {
			return false
		}
		e.opened = append(e.opened, v)
	}
	return true
}

// message returns what a signature covers: DSSE's pre-authentication encoding.
func (e *Envelope) message() []byte {
	data := format.Bytes(e)
	m := append(make([]byte, 0, 32+len(e.payloadType)+len(data)), "DSSEv1 "...)
	m = append(strconv.AppendInt(m, int64(len(e.payloadType)), 10), ' ')
	m = append(append(m, e.payloadType...), ' ')
	m = append(strconv.AppendInt(m, int64(len(data)), 10), ' ')
	return append(m, data...)
}

func holds(signatures []signature, s signature) bool {
	return slices.ContainsFunc(signatures, func(t signature) bool { return bytes.Equal(s.Sig, t.Sig) })
}

// with returns e with those of more that it lacks.
func (e *Envelope) with(more []signature) (*Envelope, error) {
	all := slices.Clip(e.signatures)
	for _, s := range more {
		if holds(all, s) {
			continue
		}
		all = append(all, s)
		if len(all) > format.MaxSignatures {
			return nil, format.OverLimit("statement "+e.id.Short(), format.MaxSignatures, "signatures")
		}
	}
	if len(all) == len(e.signatures) {
		return e, nil
	}
	return &Envelope{payload: e.payload, id: e.id, payloadType: e.payloadType, signatures: all}, nil
}
