package chain

import (
	"bytes"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Support is statements and certificates that must all hold at one point.
type Support struct {
	Statements []*attest.Envelope
	signers    []*signed.Certificate
}

// newSupport has room for so many statements, each with its certificate.
func newSupport(n int) *Support {
	return &Support{make([]*attest.Envelope, 0, 2*n), make([]*signed.Certificate, 0, n)}
}

func addStatement[T any](s *Support, statement *signed.Statement[T]) {
	if statement != nil {
		s.Statements = append(s.Statements, statement.Envelope)
		s.addSigner(statement.By)
	}
}

func (s *Support) addSigner(c *signed.Certificate) {
	if c != nil {
		s.Statements, s.signers = append(s.Statements, c.Envelope()), append(s.signers, c)
	}
}

// Authorization returns what must hold where the action is spent.
func (c *Chain) Authorization() *Support {
	s := newSupport(5 + len(c.Decisions))
	addStatement(s, c.Action)
	addStatement(s, c.Binding)
	for _, d := range c.Decisions {
		addStatement(s, d)
	}
	for _, w := range c.Witnesses {
		// An attestation may be older than its signer's certificate has left to
		// run, so only revocation counts.
		s.Statements = append(s.Statements, w.Envelope())
	}
	addStatement(s, c.Grant)
	addStatement(s, c.Claim)
	s.addSigner(c.Claimant)
	return s
}

// Account returns what must hold where the manifest enters the log.
func (c *Chain) Account() *Support {
	s := newSupport(4)
	addStatement(s, c.Request)
	addStatement(s, c.Observation)
	addStatement(s, c.Manifest)
	addStatement(s, c.Receipt)
	return s
}

// Set returns every statement of c, with the certificates.
func (c *Chain) Set() *attest.Set {
	return attest.NewSet(slices.Concat(c.Authorization().Statements, c.Account().Statements)...)
}

// Holds checks that all of s stands at a point, and that its signers are live there.
func (s *Support) Holds(j journal.Standing, at Point) error {
	if err := s.Stand(j, at.Index); err != nil {
		return err
	}
	return s.Live(at.Time)
}

// Stand checks that nothing in s was unpublished, revoked or retired at a log index.
func (s *Support) Stand(j journal.Standing, index int64) error {
	for _, e := range s.Statements {
		if err := j.Stands(e, index); err != nil {
			return err
		}
	}
	return nil
}

// Live checks that every signer's certificate covers a time.
func (s *Support) Live(at format.Time) error {
	for _, c := range s.signers {
		if err := c.ValidAt(at); err != nil {
			return err
		}
	}
	return nil
}

// CheckKeys checks that no key serves two roles in c.
func (c *Chain) CheckKeys() error {
	signers := append(c.Authorization().signers, c.Account().signers...)
	for i, s := range signers {
		for _, other := range signers[:i] {
			if other.Role != s.Role && bytes.Equal(other.Key.Public, s.Key.Public) {
				return attest.KeyReused.Errorf("the key of %s serves as both %s and %s", s.Principal, other.Role, s.Role)
			}
		}
	}
	return nil
}
