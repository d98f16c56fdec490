package revocation

import (
	"crypto/ed25519"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Witnessed is what a quorum of witnesses says of a log and its journal.
type Witnessed struct {
	By []string `json:"by"` // their names in the policy
	// NoLaterThan is when enough of them had seen it, by their own clocks.
	NoLaterThan time.Time `json:"noLaterThan"`
	// Since is the earliest of their times. The log may have grown from then on.
	Since time.Time `json:"-"`
	Stale bool      `json:"-"`
}

// Witnessed checks that cosignatures in set meet a policy for the newest head.
//
// They must be as fresh as a head. Or else an authority could hide a revocation
// behind a new head over a log that was witnessed before it.
func (j *Journal) Witnessed(set *attest.Set, p *WitnessPolicy, now time.Time, allowStale bool) (*Witnessed, error) {
	times := j.cosigners(set, p, format.At(now))
	if !p.metBy(func(w *member) bool { return times[w] != 0 }) {
		return nil, attest.WitnessMissing.Errorf("%d of the policy's %d witnesses have cosigned this log, which does not meet its quorum: %s",
			len(p.namesOf(times)), len(p.witnesses), journal.Refresh)
	}
	recent := maps.Clone(times)
	maps.DeleteFunc(recent, func(_ *member, at format.Time) bool { return format.At(now) >= at.Add(format.HeadLife+format.Skew) })
	stale := !p.metBy(func(w *member) bool { return recent[w] != 0 })
	if stale && !allowStale {
		return nil, attest.HeadStale.Errorf("the witnesses saw this log over a day ago, so later revocations are unknown: %s, or accept the old date with --allow-stale", journal.Refresh)
	}
	if !stale {
		times = recent
	}
	sorted := slices.Sorted(maps.Values(times))
	enough := slices.IndexFunc(sorted, func(by format.Time) bool {
		return p.metBy(func(w *member) bool { return times[w] != 0 && times[w] <= by })
	})
	return &Witnessed{By: p.namesOf(times), NoLaterThan: sorted[enough].Std(), Since: sorted[0].Std(), Stale: stale}, nil
}

func (p *WitnessPolicy) namesOf(times map[*member]format.Time) (names []string) {
	listed := map[[32]byte]bool{}
	for _, w := range p.witnesses {
		if times[w] != 0 && !listed[w.key.Public] {
			names, listed[w.key.Public] = append(names, w.name), true
		}
	}
	return names
}

// cosigners returns when each witness last cosigned the newest head's log.
func (j *Journal) cosigners(set *attest.Set, p *WitnessPolicy, now format.Time) map[*member]format.Time {
	log := j.heads[0].Body.Checkpoint
	log.Origin = format.WitnessedOrigin(log.Origin, j.Epoch())
	times := map[*member]format.Time{}
	for _, line := range format.LinesOf(set).Cosigned {
		if !j.commitsToJournal(line) || !j.signedByLog(set, p, log, line) {
			continue
		}
		for _, w := range p.witnesses {
			for _, c := range line.Cosignatures {
				if at := w.key.Cosigned(log.String(), c.Signature); at > times[w] && at <= now.Add(format.Skew) {
					times[w] = at
				}
			}
		}
	}
	return times
}

// commitsToJournal reports whether the log ends in the state leaf of the newest
// head's journal. Two journals then make two logs, and a witness signs only one.
func (j *Journal) commitsToJournal(line format.Cosigned) bool {
	h := j.heads[0].Body
	last := h.Checkpoint.Size - 1
	leaf := format.Leaf{ID: format.StateID(last, h.Journal, h.State), Kind: format.KindState, Time: line.Time}
	return h.State != "" && tlog.CheckRecord(line.Hashes, h.Checkpoint.Size, h.Checkpoint.Hash, last, leaf.Hash()) == nil
}

// signedByLog reports whether the root vouches for the origin. Without that, an
// authority could make up a restore, and take a second log to the witnesses under a new name.
func (j *Journal) signedByLog(set *attest.Set, p *WitnessPolicy, log format.Checkpoint, line format.Cosigned) bool {
	c, err := signed.OpenCertificate(j.roots, set, line.Signer)
	if err != nil || c.ValidAt(j.heads[0].Body.Time) != nil || j.Stands(c.Envelope(), journal.Now) != nil {
		return false
	}
	key, ok := notes.KeyOf(c.Certificate)
	return ok && key.Name == log.Origin && p.admitsLog(key) && ed25519.Verify(key.Public[:], []byte(log.String()), line.Signature)
}
