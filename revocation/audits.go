package revocation

import (
	"slices"
	"time"

	"github.com/countersign/countersign/internal/format"
)

// An Audit is what a [Memory] keeps of one audit, so that later ones can tell
// what lies between them.
type Audit struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Verdict string    `json:"verdict"`
	// It checked the entries of the log from First up to, and without, Next.
	First int64 `json:"first"`
	Next  int64 `json:"next"`
	// Checkpoint is the log under its head, as C2SP text. It knew of every
	// revocation in that log, and of no other.
	Checkpoint string `json:"checkpoint"`
}

// log returns a's checkpoint, which has no origin if it cannot be read.
func (a Audit) log() (c format.Checkpoint) {
	if c.UnmarshalText([]byte(a.Checkpoint)) != nil {
		return format.Checkpoint{}
	}
	return c
}

// Size returns how many entries the log had under a's head.
func (a Audit) Size() int64 { return a.log().Size }

// Audits returns those that m remembers of j's log, in the order in which they were made.
func (m *Memory) Audits(j *Journal) []Audit {
	origin := j.heads[0].Body.Checkpoint.Origin
	return slices.DeleteFunc(slices.Clone(m.audits), func(a Audit) bool { return a.log().Origin != origin })
}

// RememberAudit takes in an audit whose log extends those of all that m
// remembers, and forgets the ones that it covers.
func (m *Memory) RememberAudit(a Audit) {
	m.audits = append(slices.DeleteFunc(m.audits, func(old Audit) bool {
		return old.log().Origin == a.log().Origin && a.First <= old.First && old.Next <= a.Next
	}), a)
}
