package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// The truth is what happened. It is noted as messages arrive and the shop
// acts, and never worked out by the product's own rules.
type truth struct {
	actions     []*action
	writes      []*write
	revocations []*revocation
	book        book
}

// An action is one attempt at the effect that its order names.
type action struct {
	id        attest.ID
	number    int
	order     string
	probed    bool
	approvers []string
}

func (a *action) String() string { return fmt.Sprintf("action %d (%s)", a.number, a.order) }

// A write is one claim. An action has two only if a ledger forgot the first.
type write struct {
	closed bool // its release went through although it landed, which excuses no second write
	*action
	claim   attest.ID
	station *station // that sent it
	known   facts    // to the ledger or its gateway, when it was claimed
	// despite are the earlier writes of its order that were known, and not released.
	despite []*write

	sent, landed, declined bool
	answer                 gateway.Dispatch // that its gateway lived to hear
	outcomes               map[string]bool  // that any ledger has sealed
	// unearned is set if it was confirmed with no effect that could be its own.
	unearned bool
	// misled is set if it was sealed as failed while the shop showed a decline that the ledger had lost.
	misled bool
	// rewound is set if the ledger went back after its claim, and may have lost the answer.
	rewound bool

	metered      format.Time // when it was claimed, if that was under a limit
	unrestrained string      // what should have kept it from being claimed

	releasers map[string]bool
	// released is set once enough people have signed while no probe could have seen its effect.
	released bool
}

// A revocation is of an approver, or of one action.
type revocation struct {
	approver string
	action   *action
}

func (r *revocation) String() string {
	if r.action != nil {
		return r.action.String()
	}
	return r.approver
}

// facts is a set of writes and revocations.
type facts map[any]bool

// journal returns those that a journal would show.
func (f facts) journal() facts {
	shown := maps.Clone(f)
	maps.DeleteFunc(shown, func(fact any, _ bool) bool {
		_, journaled := fact.(*revocation)
		return !journaled
	})
	return shown
}

// A book is what the ledger should hold. It goes back when the ledger does.
type book struct {
	logged    facts
	told      facts // what it lost and has been shown, until the root resumes it
	retaken   facts // the lost writes that the root was given
	manifests map[attest.ID]bool
	sealed    map[*write]*format.Manifest

	suspension suspension
}

func newTruth() truth {
	return truth{book: book{facts{}, facts{}, facts{}, map[attest.ID]bool{}, map[*write]*format.Manifest{}, suspension{}}}
}

func (b book) clone() book {
	return book{maps.Clone(b.logged), maps.Clone(b.told), maps.Clone(b.retaken), maps.Clone(b.manifests), maps.Clone(b.sealed), b.suspension}
}

func (b book) outcome(wr *write) string {
	if m := b.sealed[wr]; m != nil {
		return m.Outcome
	}
	return ""
}

func (t *truth) writesOf(order string) []*write {
	return slices.DeleteFunc(slices.Clone(t.writes), func(wr *write) bool { return wr.order != order })
}

// noteClaim records a claim that the authority gave to a gateway which had seen these facts.
func (t *truth) noteClaim(a *action, claimed *gateway.Claimed, seen facts) *write {
	wr := &write{action: a, claim: signed.OfKind(claimed.Claim, format.KindClaim)[0].ID(), known: maps.Clone(seen), outcomes: map[string]bool{}, releasers: map[string]bool{}}
	maps.Copy(wr.known, t.book.logged)
	maps.Copy(wr.known, t.book.told)
	maps.Copy(wr.known, t.book.retaken)
	for _, earlier := range t.writesOf(a.order) {
		if wr.known[earlier] && (!earlier.released || t.book.outcome(earlier) == format.Confirmed) {
			wr.despite = append(wr.despite, earlier)
		}
	}
	t.writes, t.book.logged[wr] = append(t.writes, wr), true
	return wr
}

// noteSend records that a write left a gateway, which by then has saved the log that holds its claim.
func (t *truth) noteSend(r *run, s *station) *write {
	if r.write == nil || r.write.sent {
		panic(fmt.Sprint(r.action, " was sent with no claim of its own"))
	}
	r.write.sent, r.write.station, s.seen[r.write] = true, s, true
	maps.Copy(s.seen, r.write.known)
	return r.write
}

func (t *truth) noteSeal(e *attest.Envelope) {
	if t.book.manifests[e.ID()] {
		return
	}
	m := testenv.Must(format.Decode[format.Manifest](e))
	wr := t.writes[slices.IndexFunc(t.writes, func(wr *write) bool { return wr.claim == m.Claim })]
	t.book.manifests[e.ID()], t.book.sealed[wr] = true, m
	if m.Outcome == format.Confirmed && !wr.outcomes[m.Outcome] {
		// A probe sees a state, and not its cause. So a write may be confirmed by
		// the effect of one that people gave up on, that its ledger lost, or that a lost decline failed.
		wr.unearned = !slices.ContainsFunc(t.writesOf(wr.order), func(other *write) bool {
			return other.landed && (other == wr || !t.book.logged[other] || wr.known[other] && (other.released || other.misled))
		})
	}
	if m.Outcome == format.Failed && m.Dispatch != format.Rejected {
		wr.misled = wr.misled || slices.ContainsFunc(t.writesOf(wr.order), func(other *write) bool { return other.declined && !t.book.logged[other] })
	}
	// What the probe saw may be the work of a lost claim, which goes on holding the key.
	wr.closed = wr.closed || m.Reason == string(attest.EffectCredited) && len(wr.releasers) >= threshold &&
		slices.ContainsFunc(t.writesOf(wr.order), func(other *write) bool { return !t.book.logged[other] })
	wr.outcomes[m.Outcome] = true
}

func (wr *write) noteRelease(approver string) {
	wr.releasers[approver] = true
	if len(wr.releasers) >= threshold && (!wr.probed || !wr.landed) {
		wr.released = true
	}
}
