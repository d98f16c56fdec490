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
	case s.Obstacle != nil:
		return s.Obstacle.Message
	case s.State == api.Ready && r.Shadow():
		return "its binding is not enforced, so it can run with or without approvals"
	case s.State == api.Ready:
		return "it has all that it needs, and has not run yet"
	case s.State == api.Counted:
		return counted(r)
	case s.State == api.Released:
		return fmt.Sprintf("it was closed by %s, and %s", Releasers(s.Release), outcome(r))
	}
	return outcome(r)
}

// counted words a call that took no grant, and so has no account of its outcome.
func counted(r *client.Review) string {
	switch {
	case r.Tool().Gateway != "":
		return "the gateway was cleared to send it, and no record says whether it took effect"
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
