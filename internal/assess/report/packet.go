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
		return lines(p.Checks, attestationChecks)
	}
	return lines(p.Checks, packetChecks)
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
	of := func(checks ...string) verify.Status { return worstOf(p.Checks, checks) }
	return drawChain(p.Root, of("root", "signatures", "certificates", "journal", "revocation"), []link{
		{Title: "Action", Who: a.Actor, Status: of("action")},
		{Title: "Approval", Who: approved, Status: of("evidence", "decisions", "enforcement")},
		{Title: "Grant", Who: "the issuer", Status: of("grant")},
		{Title: "Claim", Who: "the attestor", Status: of("claim")},
		{Title: "Observation", Who: a.Probe, Status: of("probe", "outcome")},
		{Title: "Manifest", Who: a.Gateway, Status: of("manifest", "artifact")},
		{Title: "Receipt", Who: "the attestor", Status: of("inclusion", "state")},
	})
}

// A moment is one row of a packet's timeline.
type moment struct {
	Time         time.Time
	Title, Clock string
	Y            int
}

// A story is a packet's timeline.
type story struct {
	Moments      []moment
	Last, Height int
}

// Story returns what happened, in order.
func (p Packet) Story() story {
	const signers, log, row = "by the signer's clock", "by the log", 34
	a := p.Action
	s := story{Moments: []moment{{Time: a.ProposedAt, Title: "Proposed by " + a.Actor, Clock: signers}}}
	for _, d := range a.Decisions {
		title := "Approved by " + d.Approver
		if d.Standing {
			title = "Standing approval by " + d.Approver
		}
		s.Moments = append(s.Moments, moment{Time: d.NotBefore, Title: title, Clock: signers})
	}
	slices.SortStableFunc(s.Moments, func(x, y moment) int { return x.Time.Compare(y.Time) })
	s.Moments = append(s.Moments,
		moment{Time: a.ClaimedAt, Title: "Claimed for one write by " + a.Gateway, Clock: log},
		moment{Time: a.SealedAt, Title: "Recorded as " + a.Outcome, Clock: log})
	if !p.AsOf.IsZero() {
		s.Moments = append(s.Moments, moment{Time: p.AsOf, Title: "Revocations are known up to here", Clock: "by the journal's head"})
	}
	for i := range s.Moments {
		s.Last = row/2 + i*row
		s.Moments[i].Y = s.Last
	}
	s.Height = s.Last + row/2
	return s
}
