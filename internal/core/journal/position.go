package journal

import (
	"crypto/sha256"
	"encoding/binary"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// This file says where an entry is filed in the journal's tree, and how that is hashed.

// treeDepth is fixed, so that a proof of absence ends in an empty subtree and
// never in somebody else's entry.
const treeDepth = 49

// A position is the way from the top of the tree to a bucket, in its highest bits.
type position uint64

// firstPosition holds the roots and the restores, which every verifier needs.
const firstPosition position = 0

func publishedAt(id attest.ID) position {
	d := digestOf(id)
	return position(binary.BigEndian.Uint64(d[:]) >> 1).upTo(treeDepth)
}

// revokedAt is in the other half of the tree. That half is the smaller one,
// which keeps the many proofs of absence short.
func revokedAt(id attest.ID) position { return publishedAt(id).rightAt(0) }

func (p position) upTo(depth int) position    { return p &^ (^position(0) >> depth) }
func (p position) rightAt(depth int) position { return p | 1<<(63-depth) }

// positionsOf returns where an entry belongs.
func positionsOf(e *format.Entry) []position {
	switch {
	case e.Op == format.OpRoot || e.Op == format.OpRestore:
		return []position{firstPosition}
	case e.Op == format.OpBinding && e.Target != "" && publishedAt(e.Target) != publishedAt(e.ID):
		return []position{publishedAt(e.ID), publishedAt(e.Target)}
	case e.Op == format.OpCertificate || e.Op == format.OpBinding:
		return []position{publishedAt(e.ID)}
	case e.Target == "":
		return nil
	case e.Op == format.OpRetire:
		return []position{publishedAt(e.Target)}
	}
	return []position{revokedAt(e.Target)}
}

// bearingOn returns where the entries are filed that say whether a well-formed statement stands.
func bearingOn(e *attest.Envelope) (all []position) {
	for _, target := range Targets(e) {
		all = append(all, revokedAt(target))
	}
	if kind := format.KindOf(e); kind == format.KindCertificate || kind == format.KindBinding {
		all = append(all, publishedAt(e.ID()))
	}
	if c, ok := format.PredicateOf(e).(*format.Certificate); ok {
		for _, carried := range carriedBy(c) {
			all = append(all, bearingOn(carried)...)
		}
	}
	return all
}

func bucketHash(entries []attest.ID) tlog.Hash {
	data := make([]byte, 0, len(entries)*sha256.Size)
	for _, id := range entries {
		d := digestOf(id)
		data = append(data, d[:]...)
	}
	return tlog.RecordHash(data)
}
