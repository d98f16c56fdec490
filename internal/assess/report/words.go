// Package report words verdicts for people: at a terminal, as one printable
// page, and as a spreadsheet. Whatever came from evidence stays text in each.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/verify"
)

// What each check of a packet shows if it passes.
var packetChecks = map[string]string{
	"root":         "The evidence leads back to the pinned fingerprint.",
	"signatures":   "Every signature is genuine, and each statement names the one before it.",
	"certificates": "Each signer's certificate was for that one role, and was current when it was used.",
	"action":       "The action is one that the binding permits.",
	"evidence":     "The grant cites the attestations that the binding asks for. Only an audit checks their originals.",
	"decisions":    "Enough eligible approvers agreed, and none of them was the actor.",
	"grant":        "The grant was for this gateway, and was used in time.",
	"claim":        "The claim is this gateway's, and the counts that it states are within its budgets.",
	"probe":        "The binding's probe, which is not the gateway, signed what it saw.",
	"manifest":     "The recorded outcome follows from the gateway's record and any observation.",
	"artifact":     "Each file that was given is one that the evidence names.",
	"journal":      "A genuine head vouches for the list of revocations, up to its date.",
	"state":        "That list extends the one that an earlier run saw. Unless it was given whole, this is the head's word.",
	"inclusion":    "It is in the log, under a head that is fresh or was accepted as stale.",
	"revocation":   "No revocation in that list reaches back to what it rests on.",
	"witnesses":    "Enough outside witnesses saw this log, which commits to that list.",
	"enforcement":  "The binding was enforced, and not in shadow.",
	"outcome":      "The probe saw the fields that the binding expects.",
}

// What each check of an attestation shows if it passes.
var attestationChecks = map[string]string{
	"root":        packetChecks["root"],
	"signature":   "A certified actor signed it. That does not say that anyone approved it.",
	"expectation": "It fits whichever of signer, type and subject were asked for.",
	"journal":     packetChecks["journal"],
	"state":       packetChecks["state"],
	"inclusion":   packetChecks["inclusion"],
	"certificate": "The signer's certificate was current when it was logged.",
	"revocation":  "No revocation of the signer reaches back to it.",
	"witnesses":   packetChecks["witnesses"],
	"outcome":     "It records no failed step or test run.",
}

// What each check of an audit shows if it passes.
var auditChecks = map[string]string{
	"journal":        "The export leads back to the pinned fingerprint, under a head that is fresh or was accepted as stale.",
	"log":            "The log is whole, and is the one that was signed.",
	"state":          "The log extends each that an earlier run saw, and no gap lies between the audits on record.",
	"witnesses":      "Enough outside witnesses saw this log, so no other that they saw differs from it.",
	"changes":        "Each change of authority was signed by someone entitled to make it.",
	"packets":        "Every claim of the period has a genuine packet, and no entry of it lacks its statements.",
	"once":           "No action was spent twice in the period.",
	"limits":         "No budget or effect key was overrun, nor a limit over time unless people approved that. A key that people released may be taken again.",
	"objections":     "No enforced gate admitted an action after a refusal, hold, stop, suspension or revocation in the log.",
	"authorization":  "Every action under an enforced gate had the approvals and evidence that its binding asks for.",
	"retroactive":    "No revocation reaches back to an action of the period, or into an audit on record that did not know of it.",
	"reconciliation": "Each commit that a probe listed has a claim that did not fail, and the probe found no rewind.",
	"contents":       "The export holds no evidence that the log does not account for.",
	"enforcement":    "Every action was admitted under an enforced binding.",
	"outcomes":       "Every claim is closed: by a probe, by the word of its target or gateway, or by a release.",
}

// Why a check had nothing to look at.
var notRun = map[string]string{
	"state":          "No earlier run of this log was remembered: that takes --state, twice.",
	"witnesses":      "That takes --witness-policy.",
	"evidence":       "The binding asks for no attestation, or was in shadow.",
	"decisions":      "The binding was in shadow, so it needed no approval.",
	"outcome":        "It records no result of a step or a test run.",
	"packets":        "The period holds nothing but changes of authority.",
	"once":           "The period has no action.",
	"retroactive":    "The period has no action.",
	"enforcement":    "The period has no action.",
	"limits":         "No action of the period had a budget or an effect key.",
	"objections":     "No action of the period was under an enforced gate.",
	"authorization":  "No action of the period was under an enforced gate.",
	"outcomes":       "Every action was only counted, so the log holds no outcome.",
	"reconciliation": "No branch was reconciled, so changes made around the gateway are unknown.",
	"artifact":       "No file was compared: that takes --artifact.",
	"expectation":    "Any actor, type and subject would do: narrow that with --signer, --type and --artifact.",
	"probe":          "The packet holds no observation.",
}

var (
	commonLimits = []string{
		"That a decision was wise, or that the approver read what they signed.",
		"That a key was in its owner's hands. A stolen key signs as its owner until it is revoked.",
		"That an effect lasted. Confirmed means that the probe saw it at that time.",
		"That the keys are held by different people. Names and roles are the word of the root.",
		"Anything at all, unless the fingerprint reached you from its owner by another way than this evidence.",
	}
	packetLimits = append([]string{
		"That nothing else happened. Budgets, refusals, stops and single use are the authority's word in one packet; an audit checks them against the log.",
		"That nothing has been revoked since the date of the journal's head.",
	}, commonLimits...)
	auditLimits = append([]string{
		"That nothing happened outside Countersign. Only a reconciled branch shows changes made around the gateway.",
		"That others were shown the same log. Keep a state file from one audit to the next, and compare it with other assessors'.",
		"That every refusal was logged, or that automated decisions follow their written doctrine.",
	}, commonLimits...)
)

var packetHeadlines = map[verify.Verdict]string{
	verify.Valid:       "This action was authorized, and its effect was observed.",
	verify.Unconfirmed: "This evidence is genuine, but does not show both an enforced gate and an observed effect.",
	verify.Incomplete:  "This evidence is not enough to tell.",
	verify.Invalid:     "This evidence cannot be accepted.",
}

var auditHeadlines = map[verify.Verdict]string{
	verify.Valid:       "The record of this period is whole, and kept to every rule that an audit can check.",
	verify.Unconfirmed: "The record is whole and shows no broken rule, but something is left unconfirmed.",
	verify.Incomplete:  "This export is not enough to tell.",
	verify.Invalid:     "The record of this period cannot be accepted as it is.",
}

// A line is a check in words.
type line struct {
	verify.Check
	Claim   string // what passing would show
	verdict verify.Verdict
}

// reliable reports whether a verdict lets a reader rely on what the evidence says.
func reliable(v verify.Verdict) bool { return v == verify.Valid || v == verify.Unconfirmed }

// neutral is the tone of what is no fault, and has not earned green.
const neutral = "neutral"

func lines(verdict verify.Verdict, checks []verify.Check, claims map[string]string) []line {
	all := make([]line, len(checks))
	for i, c := range checks {
		all[i] = line{c, cmp.Or(claims[c.Name], c.Name), verdict}
		if c.Status == verify.NotRun {
			all[i].Message = notRun[c.Name]
		}
	}
	return all
}

// Tone returns the class of the style sheet that colours the line. Nothing is
// green under a verdict that rejects the evidence: an approval that was sound may have been revoked.
func (l line) Tone() string {
	if l.Status == verify.Passed && !reliable(l.verdict) {
		return neutral
	}
	if l.Status == verify.Failed && attest.KindOf(l.Reason.Errorf("")) != attest.Refused {
		return string(verify.Unconfirmed)
	}
	return string(l.Status)
}

// Word returns the status as people write it.
func (l line) Word() string { return strings.ReplaceAll(string(l.Status), "_", " ") }

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// fraction returns a ratio's two counts.
func fraction(r verify.Ratio) string {
	if r.Numerator == nil {
		return "unknown"
	}
	return english.Number(*r.Numerator) + " / " + english.Number(r.Denominator)
}

// isRate reports whether a measure can exceed one, and so is no percentage.
func isRate(m verify.Measure) bool { return m.Code == "M-2" }

// value returns a ratio as one figure. It never rounds to all or to none.
func value(r verify.Ratio, rate bool) string {
	switch {
	case r.Value == nil:
		return "n/a"
	case rate:
		return fmt.Sprintf("%.2f", *r.Value)
	case 0 < *r.Value && *r.Value < 0.01:
		return "<1%"
	case 0.99 < *r.Value && *r.Value < 1:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", 100**r.Value)
}

func bindingName(b verify.Binding) string {
	name := fmt.Sprintf("%s version %s", b.Name, b.Version)
	if b.BreakGlass {
		name += " (break-glass)"
	}
	if b.Enforcement != format.Enforced {
		name += " (" + b.Enforcement + ")"
	}
	return name
}

// source says whose word an outcome is, or returns "" if nobody knows it.
func source(a *verify.Action) string {
	switch a.Source {
	case verify.SourceProbe:
		return "the probe's observation"
	case verify.SourceTarget:
		return "the target's word, as the gateway recorded it"
	case verify.SourceGateway:
		return "the gateway's word"
	}
	return ""
}

func outcomeOf(a *verify.AuditedAction) string {
	if a.Counted {
		return "counted"
	}
	return cmp.Or(a.Outcome, "no packet")
}
