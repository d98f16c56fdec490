// Package revocation opens a journal against a pinned root, and answers two
// questions: did this statement stand at that point in the log, and is it in
// the log at all?
//
// Call [Open] on the lines of a packet or of a journal export.
package revocation

import (
	"errors"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Journal is the whole list of changes of authority, as its newest head
// vouches for it. It is safe for concurrent use.
type Journal struct {
	resumable //nolint:unused // reached through journal.StartOf
	roots     *keys.Roots
	heads     []head // newest first
	index     *journal.Index
}

type resumable = journal.Resumable //nolint:unused // embedded in Journal

// Open finds the newest head in set and the journal that leads up to it. It
// takes no clock: [Journal.Fresh] and [Journal.Includes] check expiry.
func Open(pin attest.ID, set *attest.Set) (*Journal, error) {
	return open(pin, set, new(journal.Index))
}

// Extend is [Open] for a set that omits the entries which j has. Afterwards j
// knows of the new entries too. Calls on one journal must not overlap.
func (j *Journal) Extend(set *attest.Set) (*Journal, error) {
	start := journal.StartOf(j)
	return open(start.Pin, set, start.Index)
}

func open(pin attest.ID, set *attest.Set, index *journal.Index) (*Journal, error) {
	roots, err := keys.OpenRoots(pin, set)
	if err != nil {
		return nil, err
	}
	heads, err := openHeads(roots, set)
	if err != nil {
		return nil, err
	}
	j := &Journal{roots: roots, heads: heads, index: index}
	*journal.StartOf(j) = journal.Start{Pin: pin, Index: index}
	if err := j.read(format.LinesOf(set)); err != nil {
		return nil, err
	}
	if err := j.checkRoots(); err != nil {
		return nil, err
	}
	if err := j.checkHeads(); err != nil {
		return nil, err
	}
	if err := j.trusts(heads[0]); err != nil {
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
	tip, known := j.heads[0].Body.Journal, j.index.TipAt(journal.Now)
	if tip.Length < known.Length {
		return attest.JournalRolledBack.Errorf("the journal has %d entries, and had %d before", tip.Length, known.Length)
	}
	for id, n := tip.Hash, tip.Length; n > known.Length; n-- {
		line := lines.Get(id)
		if line == nil {
			return attest.JournalIncomplete.Errorf("journal entry %d of %d is missing or was altered: get a whole journal with `countersign journal export`", n, tip.Length)
		}
		e, err := format.DecodeEntry(line)
		if errors.Is(err, format.ErrUnsupported) {
			return attest.Unsupported.Errorf("journal entry %d was %v; use a newer release", n, err)
		} else if err != nil {
			return attest.StatementMalformed.Errorf("journal entry %d is malformed: %v", n, err)
		}
		missing, id = append(missing, hashed{id, e}), e.Previous
	}
	for _, m := range slices.Backward(missing) {
		if err := j.index.Append(m.id, m.entry); err != nil {
			return err
		}
	}
	return nil
}

// checkRoots compares the roots that the journal lists with those at hand, so
// that withholding a rotation does not bring back the keys that it replaced.
func (j *Journal) checkRoots() error {
	listed, versions := j.index.Roots(), j.roots.Versions()
	for i, e := range versions {
		if i >= len(listed) {
			return attest.HeadRevoked.Errorf("the journal is from before root version %d: get a fresh one with `countersign journal export`", i+1)
		}
		root, err := format.Decode[format.Root](e)
		if err != nil {
			return err
		}
		if listed[i].ID != e.ID() || root.Journal.Length > j.index.TipAt(listed[i].Index).Length || j.index.Extends(root.Journal, "") != nil {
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
func (j *Journal) Stands(e *attest.Envelope, index int64) error { return j.index.Stands(e, index) }

// Epoch returns the id of the last restore of the ledger, or "" if it has had
// none. New actions and decisions name it.
func (j *Journal) Epoch() attest.ID { return j.index.Epoch(journal.Now) }

// Saw checks that the journal had this length and hash just before a log index.
func (j *Journal) Saw(index, length int64, hash attest.ID) error {
	seen := format.Tip{Hash: hash, Length: length}
	if err := j.index.Extends(seen, "the claim"); err != nil {
		return err
	}
	if j.index.TipAt(index) != seen {
		return attest.JournalForked.Errorf("the claim saw %d journal entries, which is not how many came before it", length)
	}
	return nil
}
