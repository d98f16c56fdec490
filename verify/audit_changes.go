package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// A Change is a change to who may do what.
type Change struct {
	Entry int64     `json:"entry"`
	Time  time.Time `json:"time"`
	// Op is root, certificate, binding, revoke, retire, restore, retake, open, stop, narrow, release, suspend or resume.
	Op      string `json:"op"`
	Subject string `json:"subject"`
	// Detail says what a certificate allows, how far back a revocation reaches, or what a narrowing leaves.
	Detail string `json:"detail,omitempty"`
	// Target and Cutoff are set for a revocation, which voids uses of the one from the other entry on.
	Target attest.ID `json:"target,omitempty"`
	Cutoff *int64    `json:"cutoff,omitempty"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	// Fault is the rule that it broke, if it broke one.
	Fault attest.Reason `json:"fault,omitempty"`
}

// changed lists a change of authority.
func (a *auditor) changed(s *replay.Step, err error) {
	change := Change{Entry: s.Index, Time: s.Time.Std(), Op: string(s.Leaf.Kind), By: rules.RootName, Fault: attest.ReasonOf(err)}
	if s.Releases() && err == nil {
		a.checkReleaser(s)
	}
	switch {
	case s.Leaf.Kind == format.KindCertificate:
		c := s.Certificate.Certificate
		if c.IsJob() || a.powers[c.Key.ID()] == powersOf(c) {
			return // a job's certificate follows from its rule, and a renewal changes nothing
		}
		change.Subject, change.Detail = c.Principal, fmt.Sprintf("%s; key %s", powersOf(c), c.Key.ID().Short())
	case s.Binding != nil:
		change.Subject = versioned(s.Binding.Body)
	case s.Change != nil:
		a.describe(&change, s)
	default:
		change.Subject = "the root " + s.Leaf.ID.Short()
	}
	if a.room(fmt.Sprintf("changes of the kind %q", change.Op), s) {
		a.report.Changes = append(a.report.Changes, change)
	}
}

// describe says what a signed change does.
func (a *auditor) describe(change *Change, s *replay.Step) {
	c := s.Change.Body
	change.Op, change.Reason, change.By = c.Op, c.Reason, signerOf(s.Change)
	switch c.Op {
	case format.OpRevoke:
		change.Subject, change.Target = a.nameOf(c.Target), c.Target
		if by := s.Certificate; by != nil && !strings.Contains(change.Subject, by.Principal) {
			change.Detail = "signed by " + by.Principal + "; "
		}
		if e := a.entries[s.Index]; e != nil {
			change.Cutoff, change.Detail = new(e.Cutoff), change.Detail+a.reach(e)
		}
	case format.OpRelease:
		change.Subject = "action " + c.Target.Short()
	case format.OpSuspend, format.OpResume:
		change.Subject = c.Suspended.String()
		if slices.ContainsFunc(s.Suspended, func(left rules.Suspension) bool { return left.ID == c.Target }) {
			change.Subject += ", which took more signatures"
		}
	case format.OpRestore, format.OpRetake:
		change.Subject = "the ledger"
	case format.OpNarrow:
		left := match.Describe(c.Narrowing.Match)
		if tools := c.Narrowing.Tools; len(tools) > 0 {
			left = append(left, "the tool is "+strings.Join(tools, " or "))
		}
		change.Subject, change.Detail = c.Work, "only where "+strings.Join(left, " and ")
	default:
		change.Subject = cmp.Or(c.Work, a.nameOf(c.Target))
	}
	if s.SetsClock() {
		a.note("The root set the log's time back to %s. The entries just before entry %d are dated by a clock that ran ahead.", s.Time, s.Index)
	} else if c.Op == format.OpRestore {
		a.note("The ledger was restored from a backup on %s. Whatever it held after that backup is lost, and no audit can show it.", s.Time)
	}
}

// reach says how far back a revocation voids what it names.
func (a *auditor) reach(e *format.Entry) string {
	switch {
	case e.Cutoff >= e.Index:
		return "from then on"
	case e.Cutoff <= 0:
		return "for all time"
	}
	return fmt.Sprintf("back to %s, which is entry %d", a.replay.Time(e.Cutoff), e.Cutoff)
}

func signerOf(c *signed.Change) string {
	if c.By == nil {
		return rules.RootName
	}
	return c.By.Principal
}

// powersOf words all that a certificate says of its holder, but for its dates.
func powersOf(c *format.Certificate) string {
	role := strings.ReplaceAll(string(c.Role), "_", " ")
	if c.Role == format.RoleApprover {
		if role = "automated approver"; c.Human {
			role = "approver"
		}
	}
	words := []string{"as " + role}
	add := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			words = append(words, label+" "+text)
		}
	}
	add("decides for", c.Owners...)
	add("in the groups", c.Groups...)
	add("qualified as", c.Qualifications...)
	add("profile", c.Profile)
	add("acts for", c.ActsFor...)
	add("run by", c.Operator)
	return strings.Join(words, "; ")
}

// notePowers remembers what a key was last certified for, before the period too.
func (a *auditor) notePowers(s *replay.Step) {
	if s.Err == nil && s.Leaf.Kind == format.KindCertificate && !s.Certificate.IsJob() {
		a.powers[s.Certificate.Key.ID()] = powersOf(s.Certificate.Certificate)
	}
}
