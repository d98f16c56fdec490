package signed

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Draft returns a statement that has yet to be signed.
func Draft(p format.Predicate) (*attest.Envelope, error) {
	return format.EncodeIn(p, attest.New)
}

// Sign returns the statement that says p, signed by each signer.
func Sign(p format.Predicate, signers ...attest.Signer) (*attest.Envelope, error) {
	e, err := Draft(p)
	for _, s := range signers {
		if err == nil {
			e, err = e.Sign(s)
		}
	}
	return e, err
}

// A Key is a private key with the certificate under which it signs.
type Key struct {
	attest.Signer
	*Certificate
}

// A Remote signer asks a service for each signature, so it may be slow or
// down. Nobody waits for one while they hold a lock.
type Remote interface {
	attest.Signer
	SignContext(ctx context.Context, message []byte) ([]byte, error)
}

// RemoteOf returns the remote signer that s is or holds, or else nil.
func RemoteOf(s attest.Signer) Remote {
	if key, ok := s.(*Key); ok {
		return RemoteOf(key.Signer)
	}
	remote, _ := s.(Remote)
	return remote
}

// Try finds out whether a remote key signs now. What it has signed is neither
// a statement nor a request, and the signature is dropped.
func Try(ctx context.Context, key Remote) error {
	_, err := key.SignContext(ctx, []byte("Countersign is checking that this key can sign.\n"))
	return err
}
