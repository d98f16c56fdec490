package verify

import (
	"github.com/transparency-dev/merkle/compact"
	"golang.org/x/mod/sumdb/tlog"
)

var ranges = compact.RangeFactory{Hash: func(left, right []byte) []byte {
	parent := tlog.NodeHash(tlog.Hash(left), tlog.Hash(right))
	return parent[:]
}}

// A tree is the RFC 6962 tree of the leaves read so far. It keeps only the hashes
// of its full subtrees. Its range starts at zero and grows a leaf at a time, so
// none of the range's methods can fail.
type tree struct{ leaves *compact.Range }

func newTree() tree { return tree{ranges.NewEmptyRange(0)} }

func (t tree) size() int64 { return int64(t.leaves.End()) }

func (t tree) add(leaf tlog.Hash) { _ = t.leaves.Append(leaf[:], nil) }

// hash returns the root's hash, which is zero if there are no leaves.
func (t tree) hash() (h tlog.Hash) {
	root, _ := t.leaves.GetRootHash(nil)
	copy(h[:], root)
	return h
}
