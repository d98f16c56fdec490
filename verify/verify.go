// Package verify gives a verdict on evidence, offline, against one pinned
// root fingerprint.
//
// Read a packet with [attest.Parse] and call [Packet]. Only the verdict
// [Valid] means that the action was authorized, and its effect observed.
package verify

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
	"github.com/countersign/countersign/revocation"
)

// Options say what to trust. Root and Now are required.
type Options struct {
	Root attest.ID // the pinned fingerprint
	Now  time.Time

	// Journal holds more lines to read with the packet's, such as a fresh export.
	Journal *attest.Set
	// AllowStale accepts an expired head. The report is then as of its date.
	AllowStale bool
	// Artifact is the digest of a file that the action must have published.
	Artifact attest.ID
	// Artifacts are more such files, and Folders hold more still.
	Artifacts []attest.ID
	Folders   []Folder
	// Memory holds the heads of earlier runs. It is read and not changed.
	Memory *revocation.Memory
	// Witnesses must have cosigned the log. Without them, nothing shows that the
	// authority has not told someone else another history.
	Witnesses *revocation.WitnessPolicy
}

// Packet checks one action's evidence.
func Packet(packet *attest.Set, o Options) *Report {
	v := &verifier{Options: o, packet: packet, set: new(attest.Set)}
	r := new(Report)
	rooted := r.check("root", true, v.openRoots)
	linked := r.check("signatures", rooted, v.openChain)
	r.check("certificates", linked, v.certificates)
	r.check("action", linked, func() error { return v.chain.CheckAction() })
	r.checkAny("evidence", linked, func() error { return v.chain.CheckEvidence() }, v.requiresEvidence)
	r.checkAny("decisions", linked, func() error { return v.chain.CheckDecisions(v.chain.ClaimedAt().Time) }, v.gated)
	r.check("grant", linked, func() error { return v.chain.CheckGrant(v.chain.ClaimedAt().Time) })
	r.check("claim", linked, func() error { return v.chain.CheckClaim() })
	r.checkIf(!linked || v.chain.Observation != nil, "probe", linked, func() error { return v.chain.CheckProbe(v.chain.SealedAt().Time) })
	told := r.check("manifest", linked, func() error { return v.chain.CheckManifest() })
	r.checkIf(o.compares(), "artifact", linked, v.artifact)
	whole := r.check("journal", rooted, v.openJournal)
	v.checkState(r, whole)
	r.check("inclusion", linked && whole, v.inclusion)
	r.check("revocation", linked && whole, v.standing)
	v.checkWitnesses(r, whole)
	r.check("enforcement", linked, func() error { return v.chain.Enforced() })
	r.check("outcome", told, func() error { return v.chain.Finding().Err() })
	r.conclude()
	if linked {
		r.Action, r.Custody = summarize(v.chain), custodyOf(v.roots, v.chain)
	}
	if whole {
		r.AsOf, r.Stale = date(v.journal, r.Witnessed, o.Now)
	}
	return r
}

type verifier struct {
	Options
	packet  *attest.Set
	set     *attest.Set // the packet's lines and the journal's
	roots   *keys.Roots
	chain   *chain.Chain
	journal *revocation.Journal
}

func (v *verifier) openRoots() (err error) {
	if v.Journal == nil {
		v.set = v.packet
	} else if err := v.set.Merge(v.packet, v.Journal); err != nil {
		return err
	}
	v.roots, err = keys.OpenRoots(v.Root, v.set)
	return err
}

// openChain starts from the packet's last authentic receipt. Any other line
// counts only if that leads to it.
func (v *verifier) openChain() (err error) {
	var last *signed.Statement[format.Receipt]
	var action attest.ID
	var faults []error
	for _, e := range signed.OfKind(v.packet, format.KindReceipt) {
		r, err := signed.Open[format.Receipt](v.roots, v.set, e.ID())
		var m *signed.Manifest
		if err == nil {
			m, err = signed.Open[format.Manifest](v.roots, v.set, r.Body.Manifest)
		}
		switch {
		case err != nil:
			faults = append(faults, err)
		case last != nil && m.Body.Action != action:
			return attest.PacketAmbiguous.Errorf("this holds the receipts of several actions: verify each packet on its own")
		case last == nil || cmp.Or(cmp.Compare(r.Body.Index, last.Body.Index), cmp.Compare(r.ID(), last.ID())) > 0:
			last, action = r, m.Body.Action
		}
	}
	if last == nil {
		return mildest(faults)
	}
	v.chain, err = chain.OpenReceipt(v.roots, v.set, last.ID())
	return err
}

// mildest chooses among the faults of receipts by a rule that the order of
// lines cannot sway, and in which a forged line cannot hide a newer format.
func mildest(faults []error) (chosen error) {
	for _, err := range faults {
		reason := attest.ReasonOf(err)
		if reason == attest.Unsupported {
			return err
		}
		if chosen == nil || reason < attest.ReasonOf(chosen) {
			chosen = err
		}
	}
	return cmp.Or(chosen, attest.StatementMissing.Errorf("there is no receipt: this is not a whole packet, or its receipt was altered"))
}

func (v *verifier) certificates() error {
	c := v.chain
	if err := c.Authorization().Live(c.ClaimedAt().Time); err != nil {
		return err
	}
	if err := c.Account().Live(c.SealedAt().Time); err != nil {
		return err
	}
	return c.CheckKeys()
}

// gated reports whether the action was held against its binding's gate.
func (v *verifier) gated() bool { return !v.chain.Shadow() }

func (v *verifier) requiresEvidence() bool {
	return v.gated() && len(v.chain.Binding.Body.Evidence) > 0
}

func (v *verifier) checkState(r *Report, unblocked bool) {
	remembered := v.Memory != nil && (!unblocked || v.Memory.Knows(v.journal))
	r.checkIf(remembered, "state", unblocked, func() error { return v.Memory.Check(v.journal) })
}

func (v *verifier) checkWitnesses(r *Report, unblocked bool) {
	r.checkIf(v.Witnesses != nil, "witnesses", unblocked, func() (err error) {
		r.Witnessed, err = v.journal.Witnessed(v.set, v.Witnesses, v.Now, v.AllowStale)
		return err
	})
}

// includes checks that a leaf is in the log, and in the witnessed one if that is asked for.
func (v *verifier) includes(in revocation.Inclusion) error {
	in.AllowStale, in.Newest = v.AllowStale, v.Witnesses != nil
	return v.journal.Includes(v.set, in, v.Now)
}

func (v *verifier) openJournal() (err error) {
	// Or else a damaged export would leave the packet's own, older head to decide.
	if v.Journal != nil && !slices.ContainsFunc(signed.OfKind(v.Journal, format.KindHead), func(e *attest.Envelope) bool {
		_, err := signed.Open[format.Head](v.roots, v.set, e.ID())
		return err == nil || attest.ReasonOf(err) == attest.Unsupported
	}) {
		return attest.JournalMissing.Errorf("the journal that was given has no authentic head: it is damaged, or from another deployment")
	}
	v.journal, err = revocation.Open(v.Root, v.set)
	if err != nil || v.chain == nil {
		return err
	}
	claim := v.chain.Claim.Body
	return v.journal.Saw(claim.Index, claim.Journal.Length, claim.Journal.Hash)
}

func (v *verifier) inclusion() error {
	included := func(e *attest.Envelope, at chain.Point) error {
		return v.includes(revocation.Inclusion{Statement: e, Index: at.Index, Time: at.Time.Std()})
	}
	c := v.chain
	return gravest(included(c.Claim.Envelope, c.ClaimedAt()), included(c.Manifest.Envelope, c.SealedAt()))
}

func (v *verifier) standing() error {
	c := v.chain
	if err := c.Authorization().Stand(v.journal, c.ClaimedAt().Index); err != nil {
		return err
	}
	return c.Account().Stand(v.journal, c.SealedAt().Index)
}
