package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/verify"
)

// An Audit is an audit's report, with what was gathered from its actions.
type Audit struct {
	*verify.AuditReport
	Name  string // of the export
	Now   time.Time
	Sheet *Sheet // may be nil

	listed  []*verify.AuditedAction // the first, and the first of those with a fault
	faulty  int
	hearsay int64 // outcomes that no probe vouches for
	marks   []mark
	totals  totals
	signers struct{ actors, approvers, gateways, probes names }
}

// A mark is an action's place on the timeline.
type mark struct {
	entry int64
	time  format.Time
	kind  uint8 // in kinds
}

// kinds sorts actions for the charts. Each name is also a class of the style sheet.
var kinds = []string{"confirmed", "unobserved", "counted", "failed", "unresolved", "released", "exception"}

func kindOf(a *verify.AuditedAction) uint8 {
	kind := outcomeOf(a)
	if a.ReleasedBy != nil && a.Source == "" {
		kind = "released"
	}
	if a.Verdict == verify.Invalid || a.Verdict == verify.Incomplete {
		kind = "exception"
	}
	return uint8(slices.Index(kinds, kind)) //nolint:gosec // an action with no outcome is an exception
}

// names is a few distinct names, and one more if there are others.
type names []string

const mostNames = 4

func (n *names) add(name string) {
	if name != "" && len(*n) <= mostNames && !slices.Contains(*n, name) {
		*n = append(*n, name)
	}
}

func (n names) String() string {
	if len(n) > mostNames {
		return strings.Join(n[:mostNames], ", ") + " and others"
	}
	return strings.Join(n, ", ")
}

// Add takes in an action.
func (a *Audit) Add(action *verify.AuditedAction) {
	if a.Sheet != nil {
		a.Sheet.add(action)
	}
	if len(a.listed) < format.MaxListed {
		a.listed = append(a.listed, action)
	} else if action.Verdict != verify.Valid && a.faulty < format.MaxListed {
		a.listed, a.faulty = append(a.listed, action), a.faulty+1
	}
	if action.Source == verify.SourceTarget || action.Source == verify.SourceGateway {
		a.hearsay++
	}
	a.marks = append(a.marks, mark{action.Entry, format.At(action.ClaimedAt), kindOf(action)})
	a.totals.add(&action.Action)
	a.signers.actors.add(action.Actor)
	a.signers.gateways.add(action.Gateway)
	a.signers.probes.add(action.Probe)
	for _, d := range action.Decisions {
		a.signers.approvers.add(d.Approver)
	}
}

// Whole reports whether the log was the one that its head vouches for. If not,
// nothing that was read from it is shown.
func (a *Audit) Whole() bool { return len(a.Measures) > 0 }

// Headline returns the verdict as a sentence.
func (a *Audit) Headline() string { return auditHeadlines[a.Verdict] }

// Lines returns the checks in words.
func (a *Audit) Lines() []line { return lines(a.Verdict, a.Checks, auditChecks) }

// Hearsay says how many outcomes no probe vouches for, or returns "".
func (a *Audit) Hearsay() string {
	if a.hearsay == 0 {
		return ""
	}
	return english.Count(a.hearsay, "outcome") + " on the target's word or the gateway's, with no probe behind it"
}

// Predecessor names the audit that this one extends, or returns "".
func (a *Audit) Predecessor() string {
	old := a.Extends
	if old == nil {
		return ""
	}
	return fmt.Sprintf("the audit of %s to %s, which was %s", stamp(old.From), stamp(old.To), old.Verdict)
}

// Limits returns what an audit does not prove.
func (*Audit) Limits() []string { return auditLimits }

// ExceptionCount returns how many exceptions there are, listed or not.
func (a *Audit) ExceptionCount() int64 { return int64(len(a.Exceptions)) + a.Unlisted }

// Chain returns the picture of who signed what in the period.
func (a *Audit) Chain() chain {
	of := func(checks ...string) line { return worstOf(a.Lines(), checks) }
	// A counted call has no grant, claim or receipt.
	var issuer, attestor string
	if len(a.signers.gateways) > 0 {
		issuer, attestor = "the issuer", "the attestor"
	}
	return drawChain(a.Root, of("journal", "changes"), []link{
		{Title: "Action", Who: a.signers.actors.String(), Check: of("packets")},
		{Title: "Approval", Who: a.signers.approvers.String(), Check: of("authorization", "objections", "retroactive")},
		{Title: "Grant", Who: issuer, Check: of("packets")},
		{Title: "Claim", Who: attestor, Check: of("once", "limits")},
		{Title: "Observation", Who: a.signers.probes.String(), Check: of("outcomes", "reconciliation")},
		{Title: "Manifest", Who: a.signers.gateways.String(), Check: of("packets")},
		{Title: "Receipt", Who: attestor, Check: of("log", "state")},
	})
}
