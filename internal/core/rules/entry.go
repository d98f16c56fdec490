package rules

import (
	"errors"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// An Entry is a leaf with what it names, whose signatures have been checked.
// Which members are set depends on its kind.
type Entry struct {
	chain.Point
	Leaf      format.Leaf
	Statement *attest.Envelope // nil for a record or a state

	Certificate *signed.Certificate // published, or the signer of what is revoked
	Binding     *signed.Binding     // published, or that a decision or history is under
	Change      *signed.Change
	Decision    *signed.Decision // also an advisor's, which a record names
	Action      *signed.Action   // that an exact decision is about
	Chain       *chain.Chain     // of a claim, a manifest or a counted call
	History     *signed.Statement[format.History]
	Record      *format.Record

	// [Step] fills in these.
	Journaled *format.Entry // the journal's entry for it, if it has one
	Bypasses  []Bypass      // what a history shows
}

func (e *Entry) version() int {
	if e.Statement == nil {
		return 0
	}
	return format.VersionOf(e.Statement)
}

// Open checks the signatures and links of what goes with a leaf. It needs no
// other leaf, so any number of calls may run at once. After an error, only the
// entry's place is to be relied on.
func Open(roots *keys.Roots, index int64, leaf format.Leaf, set *attest.Set) (*Entry, error) {
	e := &Entry{Point: chain.Point{Index: index, Time: leaf.Time}, Leaf: leaf, Statement: set.Find(leaf.ID)}
	return e, e.open(roots, set)
}

func (e *Entry) open(roots *keys.Roots, set *attest.Set) (err error) {
	switch id := e.Leaf.ID; e.Leaf.Kind {
	case format.KindRoot:
		// Its signatures are checked against the version before it, which takes the log.
		if e.Statement == nil {
			return attest.StatementMissing.Errorf("root %s is missing or was altered", id.Short())
		}
	case format.KindCertificate:
		e.Certificate, err = signed.OpenCertificate(roots, set, id)
	case format.KindBinding:
		e.Binding, err = signed.Open[format.Binding](roots, set, id)
	case format.KindChange:
		return e.openChange(roots, set)
	case format.KindDecision:
		return e.openDecision(roots, set)
	case format.KindClaim:
		e.Chain, err = chain.OpenClaim(roots, set, id)
	case format.KindManifest:
		return e.openManifest(roots, set)
	case format.KindHistory:
		if e.History, err = signed.Open[format.History](roots, set, id); err != nil {
			return err
		}
		e.Binding, err = signed.Open[format.Binding](roots, set, e.History.Body.Binding)
	case format.KindRecord:
		return e.openRecord(roots, set)
	case format.KindState: // it names nothing
	default:
		return unknownKind(e.Leaf.Kind)
	}
	return err
}

func unknownKind(kind format.Kind) error {
	return attest.Unsupported.Errorf("the log holds a %.40q, which this release does not know: use a newer one", kind)
}

func (e *Entry) openChange(roots *keys.Roots, set *attest.Set) (err error) {
	if e.Change, err = signed.Open[format.Change](roots, set, e.Leaf.ID); err != nil {
		return err
	}
	target := set.Find(e.Change.Body.Target)
	if target == nil || format.HeaderOf(target).Signer == "" {
		return nil
	}
	if _, err = roots.Signer(set, target); err != nil {
		return err
	}
	e.Certificate, err = signed.OpenCertificate(roots, set, format.HeaderOf(target).Signer)
	return err
}

func (e *Entry) openDecision(roots *keys.Roots, set *attest.Set) (err error) {
	if e.Decision, err = signed.Open[format.Decision](roots, set, e.Leaf.ID); err != nil {
		return err
	}
	d := e.Decision.Body
	if e.Binding, err = signed.Open[format.Binding](roots, set, d.Binding); err != nil || d.IsStanding() {
		return err
	}
	e.Action, err = signed.Open[format.Action](roots, set, d.Action)
	return err
}

func (e *Entry) openManifest(roots *keys.Roots, set *attest.Set) (err error) {
	receipts := signed.OfKind(set, format.KindReceipt)
	if len(receipts) == 0 {
		return attest.StatementMissing.Errorf("manifest %s, or its receipt, is missing or was altered", e.Leaf.ID.Short())
	}
	e.Chain, err = chain.OpenReceipt(roots, set, receipts[0].ID())
	return err
}

func (e *Entry) openRecord(roots *keys.Roots, set *attest.Set) (err error) {
	id := e.Leaf.ID
	line := format.LinesOf(set).Get(id)
	if line == nil {
		return attest.StatementMissing.Errorf("record %s is missing or was altered", id.Short())
	}
	r := new(format.Record)
	if err := format.Unmarshal(line, r); errors.Is(err, format.ErrUnsupported) || err == nil && r.Type != format.KindRecord.Type() {
		return attest.Unsupported.Errorf("record %s is in a newer format: use a newer release", id.Short())
	} else if err != nil {
		return attest.StatementMalformed.Errorf("record %s is malformed: %v", id.Short(), err)
	}
	e.Record = r
	switch r.Event {
	case format.EventCall:
		e.Chain, err = chain.OpenBasis(roots, set, chain.Basis{Action: r.Action, Binding: r.Binding, Decisions: r.Decisions, Evidence: r.Evidence, Waived: r.Reason})
		return err
	case format.EventRefusal, format.EventResult, format.EventAdvice, format.EventEvidence:
		for _, id := range r.Decisions {
			if e.Decision, err = signed.Open[format.Decision](roots, set, id); err != nil {
				return err
			}
		}
		return nil
	}
	return attest.Unsupported.Errorf("record %s is of the event %.40q, which this release does not know: use a newer one", id.Short(), r.Event)
}
