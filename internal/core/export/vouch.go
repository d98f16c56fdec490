package export

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Voucher makes statements stand alone, from a copy of the journal and of the log's hashes.
type Voucher struct {
	lines   *attest.Set
	head    *attest.Envelope
	hashes  tlog.HashReader
	entries []journal.Traced
	Tree    journal.Tree
}

// NewVoucher takes a journal's lines, and the head among them that the hashes belong to.
func NewVoucher(lines *attest.Set, head *attest.Envelope, hashes tlog.HashReader) (*Voucher, error) {
	body, err := format.Decode[format.Head](head)
	if err != nil {
		return nil, err
	}
	entries := journal.Trace(format.LinesOf(lines), body.Journal, 0)
	if int64(len(entries)) != body.Journal.Length {
		return nil, attest.JournalIncomplete.Errorf("entry %d of the journal is missing or was altered", body.Journal.Length-int64(len(entries)))
	}
	return &Voucher{lines, head, hashes, entries, journal.NewTree(entries...)}, nil
}

// Vouch adds to a set the roots, the head, the witnesses' word, what the journal
// says of its statements, and proofs of some leaves.
func (v *Voucher) Vouch(set *attest.Set, indexes []int64) error {
	head, lines := format.PredicateOf(v.head).(*format.Head), format.LinesOf(set)
	signers := []attest.ID{head.Signer}
	for _, c := range format.LinesOf(v.lines).Cosigned {
		lines.Cosigned, signers = append(lines.Cosigned, c), append(signers, c.Signer)
	}
	set.Add(append(signed.OfKind(v.lines, format.KindRoot), v.head)...)
	for _, id := range signers {
		if e := v.lines.Find(id); e != nil {
			set.Add(e)
		}
	}
	if head.State != "" {
		v.Tree.Prove(set, func(n int64) []byte { return v.entries[n].Line })
	} else {
		for _, e := range v.entries { // a head of version 1 vouches only for all of them
			lines.Add(e.Line)
		}
	}
	size := head.Checkpoint.Size
	for _, index := range indexes {
		if index >= size {
			return attest.LogRolledBack.Errorf("the log has no entry %d", index)
		}
		proof, err := tlog.ProveRecord(size, index, v.hashes)
		if err != nil {
			return err
		}
		lines.Proofs = append(lines.Proofs, format.Proof{Hashes: proof, Index: index, Size: size, Type: format.KindProof.Type()})
	}
	return nil
}
