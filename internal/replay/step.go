package replay

import (
	"errors"
	"io/fs"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/keys"
)

// A Step is a leaf with what it names, whose signatures have been checked.
// Which members are set depends on its kind.
type Step struct {
	chain.Point
	Leaf format.Leaf
	// Err is why it could not be opened. Nothing below is then to be relied on.
	Err error

	Chain    *chain.Chain // of a claim, a manifest or a counted call
	Record   *format.Record
	Decision *signed.Decision
	Binding  *signed.Binding // published, or that a decision or history is under
	Change   *signed.Change
	History  *signed.Statement[format.History]
	// Bypasses is what [Replay.Apply] made of the history.
	Bypasses []rules.Bypass

	action      *signed.Action      // that an exact decision is about
	certificate *signed.Certificate // published, or the signer of what is revoked
}

// Cited is the evidence that admitted an action, and the way to its originals.
type Cited struct {
	Binding   *format.Binding
	Evidence  []format.Evidence
	Witnesses []*signed.Certificate
	File      func(digest attest.ID) []byte // returns nil for one that is missing
}

// A Rechecker is an export's file system that can also check cited evidence
// against its originals, on any goroutine.
type Rechecker interface {
	fs.FS
	Recheck(*Cited) error
}

// Cited returns the evidence on which the step spent an action, or nil.
func (s *Step) Cited(file func(attest.ID) []byte) *Cited {
	if s.Err != nil || s.Chain == nil || s.Chain.Manifest != nil || len(s.Chain.Evidence) == 0 {
		return nil
	}
	return &Cited{s.Chain.Binding.Body, s.Chain.Evidence, s.Chain.Witnesses, file}
}

// Open checks the signatures and links of what goes with a leaf. It needs no
// other leaf, so any number of calls may run at once.
func Open(roots *keys.Roots, index int64, leaf format.Leaf, set *attest.Set) *Step {
	s := &Step{Point: chain.Point{Index: index, Time: leaf.Time}, Leaf: leaf}
	s.Err = s.open(roots, set)
	return s
}

func (s *Step) open(roots *keys.Roots, set *attest.Set) (err error) {
	switch id := s.Leaf.ID; s.Leaf.Kind {
	case format.KindRoot: // opening the journal has checked every version
	case format.KindCertificate:
		s.certificate, err = signed.OpenCertificate(roots, set, id)
	case format.KindBinding:
		s.Binding, err = signed.Open[format.Binding](roots, set, id)
	case format.KindChange:
		return s.openChange(roots, set)
	case format.KindDecision:
		return s.openDecision(roots, set)
	case format.KindClaim:
		s.Chain, err = chain.OpenClaim(roots, set, id)
	case format.KindManifest:
		return s.openManifest(roots, set)
	case format.KindHistory:
		if s.History, err = signed.Open[format.History](roots, set, id); err == nil {
			s.Binding, err = signed.Open[format.Binding](roots, set, s.History.Body.Binding)
		}
	case format.KindRecord:
		return s.openRecord(roots, set)
	default:
		return attest.Unsupported.Errorf("the log holds a %.40q, which this release does not know: use a newer one", s.Leaf.Kind)
	}
	return err
}

func (s *Step) openChange(roots *keys.Roots, set *attest.Set) (err error) {
	if s.Change, err = signed.Open[format.Change](roots, set, s.Leaf.ID); err != nil {
		return err
	}
	target := set.Find(s.Change.Body.Target)
	if target == nil || format.HeaderOf(target).Signer == "" {
		return nil
	}
	if _, err = roots.Signer(set, target); err == nil {
		s.certificate, err = signed.OpenCertificate(roots, set, format.HeaderOf(target).Signer)
	}
	return err
}

func (s *Step) openDecision(roots *keys.Roots, set *attest.Set) (err error) {
	if s.Decision, err = signed.Open[format.Decision](roots, set, s.Leaf.ID); err != nil {
		return err
	}
	d := s.Decision.Body
	if s.Binding, err = signed.Open[format.Binding](roots, set, d.Binding); err != nil || d.IsStanding() {
		return err
	}
	s.action, err = signed.Open[format.Action](roots, set, d.Action)
	return err
}

func (s *Step) openManifest(roots *keys.Roots, set *attest.Set) (err error) {
	receipts := signed.OfKind(set, format.KindReceipt)
	if len(receipts) == 0 {
		return attest.StatementMissing.Errorf("manifest %s, or its receipt, is missing or was altered", s.Leaf.ID.Short())
	}
	s.Chain, err = chain.OpenReceipt(roots, set, receipts[0].ID())
	return err
}

func (s *Step) openRecord(roots *keys.Roots, set *attest.Set) (err error) {
	line := format.LinesOf(set).Get(s.Leaf.ID)
	if line == nil {
		return attest.StatementMissing.Errorf("record %s is missing or was altered", s.Leaf.ID.Short())
	}
	r := new(format.Record)
	if err := format.Unmarshal(line, r); errors.Is(err, format.ErrUnsupported) || err == nil && r.Type != format.KindRecord.Type() {
		return attest.Unsupported.Errorf("record %s is in a newer format: use a newer release", s.Leaf.ID.Short())
	} else if err != nil {
		return attest.StatementMalformed.Errorf("record %s is malformed: %v", s.Leaf.ID.Short(), err)
	}
	switch s.Record = r; r.Event {
	case format.EventCall:
		s.Chain, err = chain.OpenBasis(roots, set, chain.Basis{Action: r.Action, Binding: r.Binding, Decisions: r.Decisions, Evidence: r.Evidence, Waived: r.Reason})
		return err
	case format.EventRefusal, format.EventResult, format.EventAdvice, format.EventEvidence:
		for _, id := range r.Decisions {
			if _, err := signed.Open[format.Decision](roots, set, id); err != nil {
				return err
			}
		}
		return nil
	}
	return attest.Unsupported.Errorf("record %s is of the event %.40q, which this release does not know: use a newer one", s.Leaf.ID.Short(), r.Event)
}
