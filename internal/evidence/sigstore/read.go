// Package sigstore reads, checks and writes Sigstore bundles. It never touches
// the network: all that it trusts is handed to it.
package sigstore

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sigstore/sigstore-go/pkg/bundle"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Signed is a bundle or a bare DSSE envelope. Nothing in it has been verified.
type Signed struct {
	// Original is its JSON, less any white space.
	Original []byte
	// Envelope is nil in a bundle that signs a file's digest and no statement.
	Envelope *attest.Envelope
	bare     bool
}

// Read finds the bundles and envelopes in a file: one, or one a line, or the
// lists in which npm and GitHub return them. Other lines are ignored, and so
// are the certificates and the journal that come with one of our attestations.
func Read(data []byte) ([]*Signed, error) {
	if len(data) > format.MaxAttestation {
		return nil, format.OverLimit("an attestation", format.MaxAttestation, "bytes")
	}
	all, fault := values(data)
	if fault != nil {
		for line := range bytes.Lines(data) {
			some, _ := values(line) // as a whole it is not JSON, so each line stands or falls alone
			all = append(all, some...)
		}
	}
	var r reader
	for _, v := range all {
		r.visit(v, 0)
	}
	switch {
	case len(r.found) > format.MaxStatements:
		return nil, format.OverLimit("one file", format.MaxStatements, "attestations")
	case len(r.found) > 0:
		return r.found, nil
	case r.linked:
		return nil, attest.BadInput.Errorf("it only links to its bundles: fetch them with `gh attestation download`")
	case fault != nil:
		return nil, attest.BadInput.Errorf("it is cut short, or is not JSON: %v", fault)
	}
	return nil, attest.BadInput.Errorf("it holds no Sigstore bundle and no signed attestation")
}

// values splits a sequence of JSON values.
func values(data []byte) (all []jsontext.Value, _ error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(data, []byte("\ufeff"))))
	for {
		v, err := d.ReadValue()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, v.Clone())
	}
}

type reader struct {
	found  []*Signed
	linked bool // a list gave an address in place of a bundle
}

func (r *reader) visit(v jsontext.Value, depth int) {
	const deepest = 4 // no list wraps its bundles in more
	var list []jsontext.Value
	var members map[string]jsontext.Value
	switch {
	case depth > deepest || len(r.found) > format.MaxStatements:
	case v.Kind() == '[' && json.Unmarshal(v, &list) == nil:
		for _, element := range list {
			r.visit(element, depth+1)
		}
	case v.Kind() != '{' || json.Unmarshal(v, &members) != nil:
	case members["mediaType"] != nil && members["verificationMaterial"] != nil:
		e, _ := attest.ParseEnvelope(members["dsseEnvelope"]) // verification names the fault
		r.add(&Signed{Original: v, Envelope: e})
	case members["payloadType"] != nil:
		if e, err := attest.ParseEnvelope(v); err == nil && format.KindOf(e) == "" {
			r.add(&Signed{Original: v, Envelope: e, bare: true})
		}
	default:
		r.linked = r.linked || members["bundle_url"] != nil
		for _, name := range []string{"attestations", "attestation", "bundle"} {
			r.visit(members[name], depth+1)
		}
	}
}

func (r *reader) add(s *Signed) {
	_ = (*jsontext.Value)(&s.Original).Compact() // it has just been read as JSON
	if !slices.ContainsFunc(r.found, func(t *Signed) bool { return bytes.Equal(s.Original, t.Original) }) {
		r.found = append(r.found, s)
	}
}

// ReadOne is [Read] for bytes that must hold exactly one.
func ReadOne(data []byte) (*Signed, error) {
	all, err := Read(data)
	if err != nil {
		return nil, err
	}
	if len(all) != 1 {
		return nil, attest.BadInput.Errorf("expected one attestation, and found %d", len(all))
	}
	return all[0], nil
}

func (s *Signed) bundle() (*bundle.Bundle, error) {
	b := new(bundle.Bundle)
	switch err := b.UnmarshalJSON(s.Original); {
	case errors.Is(err, bundle.ErrUnsupportedMediaType):
		return nil, attest.Unsupported.Errorf("this release reads bundles v0.1 to v0.3: %v", err)
	case err != nil:
		return nil, attest.StatementMalformed.Errorf("the bundle is malformed: %s", oneLine(err))
	}
	return b, nil
}

// Statement returns what s says, whoever signed it.
func (s *Signed) Statement() (*format.Attestation, error) {
	if s.Envelope == nil {
		return nil, attest.StatementMalformed.Errorf("the bundle holds no in-toto statement: make one with `cosign attest-blob`, and not `sign-blob`")
	}
	a, err := format.DecodeAttestation(s.Envelope)
	if err != nil && !errors.Is(err, format.ErrLimit) {
		err = attest.StatementMalformed.Errorf("the attestation is malformed: %v", err)
	}
	return a, err
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
