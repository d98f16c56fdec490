package client

import (
	"bytes"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// ChangeMessage returns the bytes with which a passkey signs a change.
func ChangeMessage(c *format.Change) ([]byte, error) {
	draft, err := signed.Draft(c)
	if err != nil {
		return nil, err
	}
	return (&Detached{draft: draft}).Message(), nil
}

// AttachToChange returns the change that [ChangeMessage] wrote, with a signature, if that is the approver's.
func AttachToChange(message []byte, approver *signed.Certificate, signature []byte) (*attest.Envelope, error) {
	draft := attest.New(message[max(bytes.IndexByte(message, '{'), 0):])
	c, err := format.Decode[format.Change](draft)
	if err != nil || !bytes.Equal((&Detached{draft: draft}).Message(), message) {
		return nil, attest.BadInput.Errorf("what was signed cannot be read: it is not the draft of a change")
	}
	if c.Signer != approver.ID() || !approver.Verifier("").Verify(message, signature) {
		return nil, attest.SignatureInvalid.Errorf("the signature is not that of %s's key %s over this change", approver.Principal, approver.Key.ID().Short())
	}
	return draft.Sign(scheme.Made{Key: approver.Key.ID(), Signature: signature})
}
