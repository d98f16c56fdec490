package format

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// An Excerpt is a part of the tree in which the journal's entries are filed.
// Shape lists its subtrees from the top down and from left to right, a letter each.
type Excerpt struct {
	Buckets [][]ID      `json:"buckets"`
	Hashes  []tlog.Hash `json:"hashes"`
	Shape   string      `json:"shape"`
	Type    string      `json:"type"`
}

// A Cosigned is what witnesses said of a log whose last leaf is a state leaf.
type Cosigned struct {
	Cosignatures []Cosignature `json:"cosignatures"`
	Hashes       []tlog.Hash   `json:"hashes"`    // the audit path of that leaf
	Signature    []byte        `json:"signature"` // of the witnessed text, by the log's key
	Signer       ID            `json:"signer"`    // that key's certificate
	Time         Time          `json:"time"`      // of that leaf
	Type         string        `json:"type"`
}

// A Cosignature is a signature line of a C2SP note.
type Cosignature struct {
	Name      string `json:"name"`
	Signature []byte `json:"signature"` // the key's id, a time, and the signature itself
}

// StateID returns the id that a state leaf holds. Through it the log's tree,
// which is all that a witness sees, commits to the journal.
func StateID(index int64, journal Tip, state ID) ID {
	return Sum(fmt.Appendf(nil, `{"index":%d,"journal":{"hash":"%s","length":%d},"state":"%s"}`, index, journal.Hash, journal.Length, state))
}

// WitnessedOrigin returns the name under which witnesses know a log in an epoch.
// They refuse a log that has gone back for good, so each restore begins a new one.
func WitnessedOrigin(origin string, epoch ID) string {
	if epoch == "" {
		return origin
	}
	return origin + "/" + epoch.Hex()[:16]
}
