// Package sample draws actions from an audit in a way that anyone can repeat.
// docs/assessing.md states the method, which must never change.
package sample

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// A Sample is the claimed actions with the lowest tickets, lowest first.
type Sample struct {
	Seed       string   `json:"seed"`
	Size       int      `json:"size"`       // that was asked for
	Population int64    `json:"population"` // the claims that it was drawn from
	Counted    int64    `json:"counted"`    // the calls left out, which take no grant and leave no packet
	Actions    []Action `json:"actions"`
}

// An Action is one that was drawn.
type Action struct {
	// Ticket is the SHA-256, in hex, of the seed, a space and the action's id.
	Ticket  string         `json:"ticket"`
	ID      attest.ID      `json:"action"`
	Entry   int64          `json:"entry"`
	Time    time.Time      `json:"time"`
	Tool    string         `json:"tool"`
	Actor   string         `json:"actor"`
	Verdict verify.Verdict `json:"verdict"`
	Packet  string         `json:"packet,omitempty"` // its file, if the export has one
}

// Add enters an action in the draw. Which are drawn does not depend on their order.
func (s *Sample) Add(a *verify.AuditedAction) {
	if a.Counted {
		s.Counted++
		return
	}
	s.Population++
	ticket := format.Sum([]byte(s.Seed + " " + string(a.ID))).Hex()
	i, twice := slices.BinarySearchFunc(s.Actions, ticket, func(a Action, ticket string) int { return strings.Compare(a.Ticket, ticket) })
	if twice { // it was spent twice, and the worse verdict is the second's
		if a.Verdict == verify.Invalid {
			s.Actions[i].Verdict = a.Verdict
		}
		return
	}
	s.Actions = slices.Insert(s.Actions, i, Action{Ticket: ticket, ID: a.ID, Entry: a.Entry, Time: a.ClaimedAt, Tool: a.Tool, Actor: a.Actor, Verdict: a.Verdict})
	s.Actions = s.Actions[:min(len(s.Actions), s.Size)]
}
