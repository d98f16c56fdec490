package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/verify"
)

// A Packet is the report on one file.
type Packet struct {
	*verify.Report
	Name string
	Root attest.ID
}

// Headline returns the verdict as a sentence.
func (p Packet) Headline() string { return packetHeadlines[p.Verdict] }

// Lines returns the checks in words.
func (p Packet) Lines() []line {
	// A forged attestation has no content to tell it by, but it has these checks.
	if slices.ContainsFunc(p.Checks, func(c verify.Check) bool { return c.Name == "expectation" }) {
		return lines(p.Verdict, p.Checks, attestationChecks)
	}
	return lines(p.Verdict, p.Checks, packetChecks)
}

// Asked returns the action's fields, but for the list that [Packet.Files] tells of.
func (p Packet) Asked() map[string]string {
	fields := maps.Clone(p.Action.Fields)
	if p.Action.Files != nil {
		delete(fields, format.FilesField)
	}
	return fields
}

// Files says, by name, what came of each file of a set.
func (p Packet) Files() map[string]string {
	files := map[string]string{}
	for _, f := range p.Action.Files {
		files[f.Name] = describeFile(f)
	}
	return files
}

func describeFile(f verify.File) string {
	return fmt.Sprintf("%s (%s); %s, %s", f.Outcome, f.Dispatch, english.Count(f.Size, "byte"), f.Digest)
}

// Chain returns the picture of who signed what.
func (p Packet) Chain() chain {
	a := cmp.Or(p.Action, new(verify.Action))
	var approved string
	if len(a.Decisions) > 0 {
		approved = approvers(a)
	}
	of := func(checks ...string) line { return worstOf(p.Lines(), checks) }
	return drawChain(p.Root, of("root", "signatures", "certificates", "journal", "revocation"), []link{
		{Title: "Action", Who: a.Actor, Check: of("action")},
		{Title: "Approval", Who: approved, Check: of("evidence", "decisions", "enforcement")},
		{Title: "Grant", Who: "the issuer", Check: of("grant")},
		{Title: "Claim", Who: "the attestor", Check: of("claim")},
		{Title: "Observation", Who: a.Probe, Check: of("probe", "outcome")},
		{Title: "Manifest", Who: a.Gateway, Check: of("manifest", "artifact")},
		{Title: "Receipt", Who: "the attestor", Check: of("inclusion", "state")},
	})
}

// A moment is one row of a packet's timeline.
type moment struct {
	Time         time.Time
	Title, Clock string
}

// Story returns what happened, in order.
func (p Packet) Story() []moment {
	const signers, log = "by the signer's clock", "by the log"
	a := p.Action
	story := []moment{{a.ProposedAt, "Proposed by " + a.Actor, signers}}
	for _, d := range a.Decisions {
		story = append(story, moment{d.NotBefore, fmt.Sprintf("Approved by %s (%s)", d.Approver, kindWords(d)), signers})
	}
	slices.SortStableFunc(story, func(x, y moment) int { return x.Time.Compare(y.Time) })
	story = append(story, moment{a.ClaimedAt, "Claimed for one write by " + a.Gateway, log}, moment{a.SealedAt, "Recorded as " + a.Outcome, log})
	if !p.AsOf.IsZero() {
		story = append(story, moment{p.AsOf, "Revocations are known up to here", "by the journal's head"})
	}
	return story
}
