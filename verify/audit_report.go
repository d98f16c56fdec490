package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// The checks of an audit.
const (
	checkJournal        = "journal"
	checkLog            = "log"
	checkState          = "state"
	checkWitnesses      = "witnesses"
	checkChanges        = "changes"
	checkPackets        = "packets"
	checkOnce           = "once"
	checkLimits         = "limits"
	checkObjections     = "objections"
	checkAuthorization  = "authorization"
	checkRetroactive    = "retroactive"
	checkReconciliation = "reconciliation"
	checkContents       = "contents"
	checkEnforcement    = "enforcement"
	checkOutcomes       = "outcomes"
)

var auditChecks = []string{
	checkJournal, checkLog, checkState, checkWitnesses, checkChanges, checkPackets, checkOnce, checkLimits, checkObjections,
	checkAuthorization, checkRetroactive, checkReconciliation, checkContents, checkEnforcement, checkOutcomes,
}

// alwaysCompared lists the checks for which even an empty period has something to compare.
var alwaysCompared = []string{checkJournal, checkLog, checkChanges, checkContents}

// needEveryLeaf lists the checks that cannot pass if a leaf could not be opened.
var needEveryLeaf = []string{checkOnce, checkLimits, checkObjections, checkAuthorization, checkRetroactive, checkReconciliation, checkEnforcement, checkOutcomes}

// An AuditReport is the verdict on a period, and how it was reached.
type AuditReport struct {
	Verdict Verdict `json:"verdict"`
	// Reason and Message are those of the exception that decided the verdict.
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`

	// Custody is the worst of any action in the period.
	Custody Custody `json:"custody,omitempty"`

	Root attest.ID `json:"root"`
	Log  string    `json:"log,omitempty"` // the name that the root gives it
	// From and To are the period that was checked. The exporter chooses it, so
	// see that it is the one you asked for.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// AsOf and Stale are as in a [Report].
	AsOf    time.Time `json:"asOf,omitzero"`
	Stale   bool      `json:"stale,omitzero"`
	Entries int64     `json:"entries"` // of the log, in the period
	Actions int64     `json:"actions"` // claimed or counted in the period

	// Witnessed is set if a witness policy was given, and met.
	Witnessed *revocation.Witnessed `json:"witnessed,omitempty"`
	// Extends is the earlier audit whose log this one was shown to begin with.
	Extends *revocation.Audit `json:"extends,omitempty"`

	Checks []Check `json:"checks"`
	// Exceptions holds up to 1,000 for each check, and Unlisted counts the rest.
	Exceptions []Exception `json:"exceptions"`
	Unlisted   int64       `json:"unlisted,omitzero"`
	// Trusted is what was taken on trust, such as the state before the period.
	Trusted []string `json:"trusted"`
	Notes   []string `json:"notes"`
	// Approvals holds the decisions for one action that the period's actions cite,
	// and Standing those for a class that were made or used in it. These, Objections
	// and Changes hold the first 1,000 of each kind, and a note says if there are more.
	Approvals  []Approval          `json:"approvals"`
	Standing   []*StandingApproval `json:"standing"`
	Objections []Objection         `json:"objections"`
	// Changes leaves out the certificates of jobs, and those that only renew another.
	Changes []Change `json:"changes"`
	// Releases holds each action that was released, repeated after a release, or
	// sealed after one, in the period.
	Releases []*Release `json:"releases"`
	// Provenance holds the first 1,000 uses of a Sigstore identity's evidence.
	Provenance []Provenance `json:"provenance,omitempty"`
	// Measures is empty unless the log is whole.
	Measures []Measure `json:"measures"`
	Profile  Profile   `json:"profile"`

	listed map[string]int   // exceptions, by check
	worst  map[string]error // by check
}

// Err returns nil for a valid audit, and otherwise the deciding exception.
func (r *AuditReport) Err() error {
	return (&Report{Verdict: r.Verdict, Reason: r.Reason, Message: r.Message}).Err()
}

// An Exception is one thing that an audit found.
type Exception struct {
	Check   string        `json:"check"`
	Verdict Verdict       `json:"verdict"`
	Reason  attest.Reason `json:"reason"`
	Message string        `json:"message"`
	// Entry and Time are its place in the log, if it has one.
	Entry  *int64    `json:"entry,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	Action attest.ID `json:"action,omitempty"`
}

// An AuditedAction is one action of the period. Its outcome is empty if it has
// no packet.
type AuditedAction struct {
	Action
	Entry   int64         `json:"entry"` // at which it was spent
	Verdict Verdict       `json:"verdict"`
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Custody Custody       `json:"custody"`
	// Approvals are its decisions, with what the log adds to them.
	Approvals []Approval `json:"approvals"`
	// Identities are what the Sigstore certificates of its evidence say.
	Identities []Identity `json:"identities,omitempty"`
	// Counted is set for a call that takes no grant, and so leaves no packet.
	Counted bool `json:"counted"`
	// Voided is set if it kept to the rules then, and a later revocation reaches back to it.
	Voided bool `json:"voided"`
	// ReleasedBy are those who freed its effect key, which closes an open claim.
	ReleasedBy []Releaser `json:"releasedBy,omitempty"`
	// Repeats is the released action whose effect key it took.
	Repeats attest.ID `json:"repeats,omitempty"`

	consequential bool
	keyed         bool  // it took an effect key
	unsound       error // why its latest manifest no longer stands
}

func newAuditReport(pin attest.ID) *AuditReport {
	return &AuditReport{Root: pin, listed: map[string]int{}, worst: map[string]error{}}
}

func graver(a, b Verdict) bool { return slices.Index(precedence, a) < slices.Index(precedence, b) }

func (a *AuditedAction) fail(err error) {
	if verdict := verdictOf(err); graver(verdict, a.Verdict) {
		a.Verdict, a.Reason, a.Message = verdict, attest.ReasonOf(err), err.Error()
	}
}

// except reports err, unless it is nil. The step may be nil too.
func (a *auditor) except(check string, s *replay.Step, err error) {
	if err == nil {
		return
	}
	e := Exception{Check: check}
	if s != nil {
		e.Entry, e.Time = new(s.Index), s.Time.Std()
		if s.Err == nil && s.Chain != nil {
			e.Action = s.Chain.Action.ID()
		}
	}
	a.report.add(e, err)
}

// blame reports err against an action, unless it is nil.
func (a *auditor) blame(action *AuditedAction, check string, err error) {
	if err != nil {
		action.fail(err)
		a.report.add(Exception{Check: check, Entry: new(action.Entry), Time: action.ClaimedAt, Action: action.ID}, err)
	}
}

func (r *AuditReport) add(e Exception, err error) {
	e.Verdict, e.Reason, e.Message = verdictOf(err), attest.ReasonOf(err), err.Error()
	// No flood of mild exceptions keeps the one that decides off the list.
	decides := graver(e.Verdict, verdictOf(r.worst[e.Check]))
	if decides {
		r.worst[e.Check] = err
		if e.Entry != nil {
			r.worst[e.Check] = e.Reason.Errorf("entry %d: %v", *e.Entry, err)
		}
	}
	r.listed[e.Check]++
	if decides || r.listed[e.Check] <= format.MaxListed {
		r.Exceptions = append(r.Exceptions, e)
	} else {
		r.Unlisted++
	}
}

func (a *auditor) note(message string, args ...any) {
	if len(a.report.Notes) < format.MaxListed {
		a.report.Notes = append(a.report.Notes, fmt.Sprintf(message, args...))
	}
}

// room reports whether a list of the report can take one more, and says so once when it cannot.
func (a *auditor) room(list string, s *replay.Step) bool {
	a.lengths[list]++
	if a.lengths[list] == format.MaxListed+1 {
		a.note("Only the first 1,000 %s are listed. For those from entry %d on, audit a period that starts at %s.", list, s.Index, s.Time)
	}
	return a.lengths[list] <= format.MaxListed
}

// conclude sums up. Unless the log is whole, nothing that was read from it is
// known to be its own, so its other checks are blocked and what they found is dropped.
func (a *auditor) conclude(whole bool) *AuditReport {
	r, sum := a.report, new(Report)
	for _, name := range auditChecks {
		unblocked := whole || name == checkJournal || name == checkLog && a.replay != nil
		if a.gaps && r.worst[name] == nil && slices.Contains(needEveryLeaf, name) {
			unblocked = false
		}
		applies := !unblocked || r.worst[name] != nil || a.compared[name] || slices.Contains(alwaysCompared, name)
		sum.checkIf(applies, name, unblocked, func() error { return r.worst[name] })
		if !unblocked {
			r.Exceptions = slices.DeleteFunc(r.Exceptions, func(e Exception) bool { return e.Check == name })
		}
	}
	if !whole {
		r.Custody, r.Approvals, r.Standing, r.Objections = "", nil, nil, nil
		r.Entries, r.Actions, r.Unlisted, r.Changes, r.Releases, r.Notes = 0, 0, 0, nil, nil, nil
	}
	slices.SortStableFunc(r.Exceptions, func(x, y Exception) int {
		return cmp.Or(slices.Index(precedence, x.Verdict)-slices.Index(precedence, y.Verdict), slices.Index(auditChecks, x.Check)-slices.Index(auditChecks, y.Check))
	})
	sum.conclude()
	r.Verdict, r.Reason, r.Message, r.Checks = sum.Verdict, sum.Reason, sum.Message, sum.Checks
	r.Profile = a.tally.profile(r)
	return r
}
