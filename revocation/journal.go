// Package revocation opens a journal against a pinned root, and answers two
// questions: did this statement stand at that point in the log, and is it in
// the log at all?
//
// Call [Open] on the lines of a packet or of a journal export.
package revocation

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Journal is the list of changes of authority, as its newest head vouches for
// it. One that was opened from a packet holds only what bears on that packet,
// and gives [attest.ProofMissing] for any other statement. It is safe for
// concurrent use.
type Journal struct {
	resumable //nolint:unused // reached through journal.StartOf
	roots     *keys.Roots
	heads     []head // newest first
	known     journal.Known
}

type resumable = journal.Resumable //nolint:unused // embedded in Journal

// Open finds the newest head in set, and the journal that leads up to it or
// else the excerpts of that. It takes no clock: [Journal.Fresh] and
// [Journal.Includes] check expiry.
func Open(pin attest.ID, set *attest.Set) (*Journal, error) {
	j, err := begin(journal.Start{Pin: pin, Index: new(journal.Index)}, set)
	if err != nil {
		return nil, err
	}
	err = j.read(format.LinesOf(set))
	if newest := j.heads[0].Body; attest.ReasonOf(err) == attest.JournalIncomplete && newest.State != "" {
		j.known, err = journal.OpenPart(newest, format.LinesOf(set))
	}
	if err != nil {
		return nil, err
	}
	return j.checked()
}

// Extend is [Open] for a set that has all the entries but those of j. Afterwards
// j knows of the new entries too. Calls on one journal must not overlap.
func (j *Journal) Extend(set *attest.Set) (*Journal, error) {
	next, err := begin(*journal.StartOf(j), set)
	if err != nil {
		return nil, err
	}
	if err := next.read(format.LinesOf(set)); err != nil {
		return nil, err
	}
	return next.checked()
}

func begin(start journal.Start, set *attest.Set) (*Journal, error) {
	roots, err := keys.OpenRoots(start.Pin, set)
	if err != nil {
		return nil, err
	}
	heads, err := openHeads(roots, set)
	if err != nil {
		return nil, err
	}
	j := &Journal{roots: roots, heads: heads, known: start.Index}
	*journal.StartOf(j) = start
	return j, nil
}

// checked returns j if its entries agree with its roots and its heads.
func (j *Journal) checked() (*Journal, error) {
	if err := j.checkRoots(); err != nil {
		return nil, err
	}
	if err := j.checkHeads(); err != nil {
		return nil, err
	}
	if err := j.trusts(j.heads[0]); err != nil {
		return nil, err
	}
	return j, nil
}

// read follows the hashes back from the head to what the index already has.
func (j *Journal) read(lines *format.Unsigned) error {
	type hashed struct {
		id    attest.ID
		entry *format.Entry
	}
	var missing []hashed
	index := journal.StartOf(j).Index
	tip, known := j.heads[0].Body.Journal, index.TipAt(journal.Now)
	if tip.Length < known.Length {
		return attest.JournalRolledBack.Errorf("the journal has %d entries, and had %d before", tip.Length, known.Length)
	}
	for id, n := tip.Hash, tip.Length; n > known.Length; n-- {
		e, err := journal.ReadEntry(lines, id)
		if err != nil {
			return err
		}
		missing, id = append(missing, hashed{id, e}), e.Previous
	}
	for _, m := range slices.Backward(missing) {
		if err := index.Append(m.id, m.entry); err != nil {
			return err
		}
	}
	return nil
}

// checkRoots compares the roots that the journal lists with those at hand, so
// that withholding a rotation does not bring back the keys that it replaced.
func (j *Journal) checkRoots() error {
	listed, versions := j.known.Roots(), j.roots.Versions()
	for i, e := range versions {
		if i >= len(listed) {
			return attest.HeadRevoked.Errorf("the journal is from before root version %d: %s", i+1, journal.Refresh)
		}
		root, err := format.Decode[format.Root](e)
		if err != nil {
			return err
		}
		before, known := j.known.LengthAt(listed[i].Index)
		if listed[i].ID != e.ID() || known && root.Journal.Length > before || j.allows(root.Journal, "") != nil {
			return attest.JournalForked.Errorf("the journal is not the one that root version %d belongs to", i+1)
		}
	}
	if len(listed) > len(versions) {
		return attest.JournalIncomplete.Errorf("the journal lists root version %d, which is missing or was altered", len(versions)+1)
	}
	return nil
}

// Roots returns every version of the root.
func (j *Journal) Roots() *keys.Roots { return j.roots }

// Head returns the newest head.
func (j *Journal) Head() *attest.Envelope { return j.heads[0].Envelope }

// Stands checks that an authentic statement could be relied on at a log index:
// that it was published if it needs to be, and not revoked, retired or voided
// by a restore. Its signer's certificate needs a call of its own. For the
// present, pass [math.MaxInt64].
func (j *Journal) Stands(e *attest.Envelope, index int64) error { return j.known.Stands(e, index) }

// Epoch returns the id of the last restore of the ledger, or "" if it has had
// none. New actions and decisions name it.
func (j *Journal) Epoch() attest.ID { return j.known.Epoch(journal.Now) }

// Saw checks that the journal had this length and hash just before a log index,
// as far as what is held of it can tell.
func (j *Journal) Saw(index, length int64, hash attest.ID) error {
	if err := j.allows(format.Tip{Hash: hash, Length: length}, "the claim"); err != nil {
		return err
	}
	if before, known := j.known.LengthAt(index); known && before != length {
		return attest.JournalForked.Errorf("the claim saw %d journal entries, which is not how many came before it", length)
	}
	return nil
}

// allows checks that what is held of the journal does not contradict a tip.
func (j *Journal) allows(seen format.Tip, who string) error {
	if err := j.known.Extends(seen, who); attest.ReasonOf(err) != attest.JournalIncomplete {
		return err
	}
	return nil
}
