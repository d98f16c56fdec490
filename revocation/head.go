package revocation

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A head is authentic, for this log, and within its certificate's life.
type head struct {
	*signed.Statement[format.Head]
	version int // of the root that certified its key
}

func (h head) compare(other head) int {
	a, b := h.Body, other.Body
	return cmp.Or(cmp.Compare(h.version, other.version), cmp.Compare(a.Journal.Length, b.Journal.Length),
		cmp.Compare(a.Checkpoint.Size, b.Checkpoint.Size), cmp.Compare(a.Time, b.Time), cmp.Compare(h.ID(), other.ID()))
}

// openHeads returns the heads, newest first. Anyone can add a false one, so
// those are ignored; one that is authentic but unreadable may be the newest.
func openHeads(roots *keys.Roots, set *attest.Set) ([]head, error) {
	versions := roots.Versions()
	first, err := format.Decode[format.Root](versions[0])
	if err != nil {
		return nil, err
	}
	var heads []head
	for _, e := range signed.OfKind(set, format.KindHead) {
		h, err := signed.Open[format.Head](roots, set, e.ID())
		if attest.ReasonOf(err) == attest.Unsupported {
			return nil, err
		}
		if err != nil || h.Body.Checkpoint.Origin != first.Origin || h.By.ValidAt(h.Body.Time) != nil || h.Body.NotAfter > h.By.NotAfter {
			continue
		}
		heads = append(heads, head{h, 1 + slices.IndexFunc(versions, func(v *attest.Envelope) bool { return v.ID() == h.By.Root })})
	}
	if len(heads) == 0 {
		return nil, attest.JournalMissing.Errorf("there is no authentic journal head, so revocations cannot be checked: %s", journal.Refresh)
	}
	slices.SortFunc(heads, func(a, b head) int { return b.compare(a) })
	return heads, nil
}

// checkHeads checks that all heads under the newest root tell one story. Those
// under an earlier root may be a thief's, which is why roots are rotated.
func (j *Journal) checkHeads() error {
	trees := map[int64]tlog.Hash{}
	for _, h := range j.heads {
		if h.version != j.heads[0].version {
			break
		}
		log, tip := h.Body.Checkpoint, h.Body.Journal
		if other, ok := trees[log.Size]; ok && other != log.Hash || j.Saw(log.Size, tip.Length, tip.Hash) != nil {
			return attest.JournalForked.Errorf("head %s vouches for a history that differs from the journal's", h.ID().Short())
		}
		trees[log.Size] = log.Hash
	}
	return nil
}

// trusts checks that a head's key stands now. Standing when the head says that
// it was signed would not do: a thief can write any date and size.
func (j *Journal) trusts(h head) error {
	err := j.Stands(h.By.Envelope(), journal.Now)
	if h.By.Root != j.roots.Newest() {
		err = attest.Revoked.Errorf("the root has been rotated since its key was certified")
	}
	if err != nil {
		return attest.HeadRevoked.Errorf("head %s does not count: %v; %s", h.ID().Short(), err, journal.Refresh)
	}
	return nil
}

// Fresh checks that the newest head covers now.
func (j *Journal) Fresh(now time.Time) error { return j.heads[0].covers(format.At(now), false) }

func (h head) covers(now format.Time, allowStale bool) error {
	switch {
	case h.Body.Time > now.Add(format.Skew):
		return attest.HeadStale.Errorf("the journal's head is dated %s, which is after %s: check the clock", h.Body.Time, now)
	case !allowStale && now >= h.Body.NotAfter.Add(format.Skew):
		return attest.HeadStale.Errorf("the journal's head expired on %s, so later revocations are unknown: %s, or accept the old date with --allow-stale", h.Body.NotAfter, journal.Refresh)
	}
	return nil
}

// An Inclusion says where a statement claims to be in the log.
type Inclusion struct {
	Statement *attest.Envelope
	Record    attest.ID // or else, with no statement, a record of the log
	Index     int64
	Time      time.Time
	// AllowStale accepts a proof under a head that has expired.
	AllowStale bool
	// Newest accepts a proof only in the newest head's log, which is the one
	// that [Journal.Witnessed] speaks of.
	Newest bool
}

// Includes checks that a proof in set places a statement in the log, under a
// head that covers now and whose key still stands.
func (j *Journal) Includes(set *attest.Set, in Inclusion, now time.Time) error {
	leaf := format.Leaf{ID: in.Record, Kind: format.KindRecord, Time: format.At(in.Time)}
	if in.Statement != nil {
		leaf.ID, leaf.Kind = in.Statement.ID(), format.KindOf(in.Statement)
	}
	// Proofs are unsigned, so a bad one never outweighs a better one.
	var stale, revoked, wrong error
	for _, p := range format.LinesOf(set).Proofs {
		for _, h := range j.heads {
			log := h.Body.Checkpoint
			if p.Index != in.Index || p.Size != log.Size || in.Newest && log != j.heads[0].Body.Checkpoint {
				continue
			}
			if tlog.CheckRecord(p.Hashes, log.Size, log.Hash, in.Index, leaf.Hash()) != nil {
				wrong = attest.ProofInvalid.Errorf("the log does not hold %s %s at entry %d and time %s", leaf.Kind, leaf.ID.Short(), in.Index, leaf.Time)
				continue
			}
			if err := j.trusts(h); err != nil {
				revoked = err
				continue
			}
			stale = h.covers(format.At(now), in.AllowStale)
			if stale == nil {
				return nil
			}
		}
	}
	switch {
	case stale != nil:
		return stale
	case revoked != nil:
		return revoked
	case wrong != nil:
		return wrong
	}
	return attest.ProofMissing.Errorf("nothing proves that the log holds %s %s: %s", leaf.Kind, leaf.ID.Short(), journal.Refresh)
}
