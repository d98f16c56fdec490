package brief

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// Situation words where an action stands. It names whose word each claim is,
// and says no more than the records behind the status do.
func Situation(r *client.Review) string {
	switch s := r.Status; {
	case s.Setback != nil:
		return fmt.Sprintf("%s; the gateway said so at %s, wrote nothing, and looks afresh if it is run again", s.Setback.Cause.Message, s.Setback.Time)
	case s.Obstacle != nil:
		return s.Obstacle.Message + remedy(r)
	case s.State == api.Ready && r.Shadow():
		return "its binding is not enforced, so it can run with or without approvals"
	case s.State == api.Ready && agentRuns(r.Tool()):
		return "it has all that it needs, and runs when the agent makes the call again"
	case s.State == api.Ready:
		return "it has all that it needs, and has not run yet"
	case s.State == api.Counted:
		return counted(r)
	case s.State == api.Released:
		return fmt.Sprintf("it was closed by %s, and %s", Releasers(s.Release), outcome(r))
	}
	return outcome(r)
}

// remedy says what to do about an obstacle whose own message does not.
func remedy(r *client.Review) string {
	switch r.Status.Condition {
	case api.Revoked, api.Expired:
		return "; it never ran and never will, so if it is still wanted it must be proposed again"
	case api.Stopped:
		return "; it has not run, and can only if the work is opened again (`countersign work open`) and it is approved anew"
	}
	return ""
}

// agentRuns reports whether a tool's calls are made by the agent, which waits for their results.
func agentRuns(t format.Tool) bool { return t.Gateway == "" || t.Target.Kind == "mcp" }

// Onward says how an action that is ready comes to run.
func Onward(s *api.Status) string {
	if s.Setback != nil {
		return "approved, but its gateway turned it back: " + s.Setback.Cause.Message
	}
	// Advice rests on nothing, so the statements need no check.
	if len(s.Bindings) > 0 && s.Statements.Find(s.Action) != nil && s.Statements.Find(s.Bindings[0]) != nil {
		a, _ := format.PredicateOf(s.Statements.Find(s.Action)).(*format.Action)
		b, _ := format.PredicateOf(s.Statements.Find(s.Bindings[0])).(*format.Binding)
		if a != nil && b != nil && agentRuns(b.Tools[a.Tool]) {
			return "ready, and runs when the agent makes the call again"
		}
	}
	return fmt.Sprintf("ready for `countersign run %s`", s.Action.Short())
}

// counted words a call that took no grant, and so has no account of its outcome.
func counted(r *client.Review) string {
	switch {
	case r.Tool().Gateway != "":
		return "the gateway was cleared to send it, and no record says whether it took effect"
	case r.Status.Failure != "":
		return fmt.Sprintf("the actor's own host says that it made the call and that this failed (%s), and nothing has checked its effect", r.Status.Failure)
	case r.Status.Reported:
		return "the actor's own host says that it made the call, and nothing has checked its effect"
	}
	return "the actor's own host was cleared to make the call, and has not said whether it did"
}

var confirmations = map[string]string{
	format.Acknowledged:    "the target said yes, and the probe saw the effect",
	format.Rejected:        "the probe saw the effect, although the target answered no",
	format.DispatchUnknown: "the probe saw the effect, although no clear answer from the target is on record",
}

// outcome words what is known of a claimed write.
func outcome(r *client.Review) string {
	s := r.Status
	f := r.Finding()
	switch {
	case s.Dispatch == "":
		return "the gateway has claimed it, and has not said what happened"
	case f.Outcome == format.Confirmed:
		return confirmations[s.Dispatch]
	case f.Outcome == format.Unobserved && r.Action.Body.Tool == format.AdvanceTool:
		return "the work moved when the transition was claimed"
	case f.Outcome == format.Unobserved && s.Dispatch == format.Acknowledged:
		return TargetsWord
	case f.Outcome == format.Unobserved:
		return "no clear answer from the target is on record and the tool has no probe, so it may or may not have taken effect"
	}
	return f.Err().Error()
}

// TargetsWord labels a write that was acknowledged, and that no probe can look for.
const TargetsWord = "the target said yes; that is its word, since the tool has no probe"

// describeOutcome says beforehand if no probe will look.
func (b *Brief) describeOutcome(p *format.Binding) {
	switch t := p.Tools[b.Tool]; {
	case t.Gateway == "" || b.Tool == format.AdvanceTool:
	case !gate.TakesGrant(p, b.Tool):
		b.term("Outcome", "the call is only counted, and no probe will confirm it")
	case t.Probe == "":
		b.term("Outcome", "the target's word: no probe will confirm it")
	}
}

// describeRelease says what became of the action, in the word that is meant for people, and who released it.
func (b *Brief) describeRelease(s *api.Status) {
	if s.Release == nil {
		return
	}
	b.Releasers, b.Release, b.Landed = s.Release.By, ReleaseProgress(s), s.Landed()
}

// ReleaseProgress says how far the release of an action has come. It must have one.
func ReleaseProgress(s *api.Status) string {
	switch r := s.Release; {
	case !r.Done:
		return "the release is not complete: " + r.Lacks.Message
	case s.Landed():
		return "the write has landed after all, so the release no longer holds: check that nobody has repeated it by other means"
	case r.Retry != "":
		return "the same effect has since been tried by action " + r.Retry.Short()
	}
	return "the same effect may be proposed again"
}

// Releasers names those who have signed a release.
func Releasers(r *api.Release) string {
	var names []string
	for _, by := range r.By {
		names = append(names, by.Principal)
	}
	return strings.Join(names, " and ")
}

// Release names those who have signed a release, each with their reason.
func Release(r *api.Release) string {
	var parts []string
	for _, by := range r.By {
		parts = append(parts, by.Principal+saying(by.Reason))
	}
	return strings.Join(parts, ", and ")
}
