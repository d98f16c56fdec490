package api

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A LogPage is leaves of the log in order, with every statement and record
// that is needed to judge them. It has no leaves at the log's end.
type LogPage struct {
	Leaves     []format.Leaf `json:"leaves"`
	Statements *attest.Set   `json:"statements"`
}
