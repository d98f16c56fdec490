package client

import (
	"bytes"
	"errors"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// A Detached is a decision that is signed out of our reach: by ssh-keygen on
// another machine, or by a passkey in a browser.
type Detached struct {
	*format.Decision
	draft *attest.Envelope
}

// Detach drafts a decision.
func Detach(d *format.Decision) (*Detached, error) {
	draft, err := signed.Draft(d)
	return &Detached{d, draft}, err
}

// Message returns the bytes to sign.
func (d *Detached) Message() []byte { return dsse.PAE(format.PayloadType, format.Bytes(d.draft)) }

// ParseDetached reads what [Detached.Message] returned.
func ParseDetached(message []byte) (*Detached, error) {
	start := max(bytes.IndexByte(message, '{'), 0)
	d := &Detached{draft: attest.New(message[start:])}
	var err error
	if d.Decision, err = format.Decode[format.Decision](d.draft); err != nil || !bytes.Equal(d.Message(), message) {
		return nil, errors.New("it is not the draft of a decision, or has been changed")
	}
	return d, nil
}

// Attach returns the decision with a signature, if that is the approver's.
func (d *Detached) Attach(approver *signed.Certificate, signature []byte) (*attest.Envelope, error) {
	if d.Signer != approver.ID() || !approver.Verifier("").Verify(d.Message(), signature) {
		return nil, attest.SignatureInvalid.Errorf("the signature is not that of %s's key %s over this decision", approver.Principal, approver.Key.ID().Short())
	}
	return d.draft.Sign(scheme.Made{Key: approver.Key.ID(), Signature: signature})
}
