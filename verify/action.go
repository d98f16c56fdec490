package verify

import (
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// An Action is the story that a packet tells.
type Action struct {
	ID         attest.ID         `json:"id"`
	Tool       string            `json:"tool"`
	Work       string            `json:"work"`
	Fields     map[string]string `json:"fields"`
	Artifact   attest.ID         `json:"artifact,omitempty"`
	Files      []File            `json:"files,omitempty"` // of a set
	Actor      string            `json:"actor"`
	Job        *Job              `json:"job,omitempty"` // if the actor's key was one job's
	ProposedAt time.Time         `json:"proposedAt"`    // by the actor's clock

	Binding   Binding    `json:"binding"`
	Decisions []Decision `json:"decisions"`
	Evidence  []Evidence `json:"evidence"`

	Gateway   string            `json:"gateway"`
	ClaimedAt time.Time         `json:"claimedAt"`
	Dispatch  string            `json:"dispatch"`
	Probe     string            `json:"probe,omitempty"`
	Observed  map[string]string `json:"observed,omitempty"`
	Outcome   string            `json:"outcome"`
	// Source is whose word the outcome is: "probe", "target" or "gateway". The
	// target's is as the gateway recorded it. It is empty if nobody knows.
	Source string `json:"source,omitempty"`
	// Seen says how what the probe saw differs from the effect.
	Seen         string    `json:"seen,omitempty"`
	Independence string    `json:"independence"`
	Review       string    `json:"review"`
	Limitations  []string  `json:"limitations,omitempty"`
	SealedAt     time.Time `json:"sealedAt"`
}

// A Binding is the permission under which an action ran.
type Binding struct {
	ID          attest.ID `json:"id"`
	Name        string    `json:"name"`
	Version     string    `json:"version"`
	Owner       string    `json:"owner"`
	Mode        string    `json:"mode"`
	Threshold   int64     `json:"threshold"`
	Enforcement string    `json:"enforcement"`
	BreakGlass  bool      `json:"breakGlass"`
}

// Evidence is an attestation that the authority checked before the grant.
type Evidence struct {
	Digest        attest.ID `json:"digest"`
	PredicateType string    `json:"predicateType"`
	Signer        string    `json:"signer"`
	Subject       string    `json:"subject"`
}

// Whose word an outcome is.
const (
	SourceProbe   = "probe"
	SourceTarget  = "target"
	SourceGateway = "gateway"
)

func sourceOf(c *chain.Chain) string {
	switch m := c.Manifest.Body; {
	case m.Outcome != c.Outcome(m.Dispatch), m.Outcome == format.Unresolved:
		return ""
	case m.Dispatch == format.NotSent:
		return SourceGateway
	case c.Tool.Probe == "" && m.Dispatch == format.DispatchUnknown:
		return ""
	case c.Tool.Probe == "" || c.Observation == nil || m.Outcome == format.Failed && c.Seen() == "":
		return SourceTarget
	}
	return SourceProbe
}

// summarize tells as much of the story as c holds.
func summarize(c *chain.Chain) *Action {
	action, b := c.Action.Body, c.Binding.Body
	a := &Action{
		ID: c.Action.ID(), Tool: action.Tool, Work: action.Work, Fields: maps.Clone(action.Fields),
		Actor: c.Action.By.Principal, Job: jobOf(c.Action.By), ProposedAt: action.Time.Std(),
		Binding: Binding{c.Binding.ID(), b.Name, b.Version, b.Owner, b.Gate.Mode, b.Gate.Threshold, b.Enforcement, b.BreakGlass},
	}
	if c.Claim != nil {
		a.Gateway, a.ClaimedAt = c.Claimant.Principal, c.ClaimedAt().Time.Std()
	}
	if c.Receipt != nil {
		m := c.Manifest.Body
		a.Artifact, a.Dispatch, a.Outcome, a.SealedAt = m.Artifact, m.Dispatch, m.Outcome, c.SealedAt().Time.Std()
		a.Source, a.Seen = sourceOf(c), c.Seen()
		for _, f := range c.Files(m.Dispatch) {
			a.Files = append(a.Files, File{f.Name, f.Size, f.Digest, f.Dispatch, f.Outcome})
		}
		a.Independence, a.Review, a.Limitations = m.Independence, m.Review, slices.Clone(m.Limitations)
	}
	a.Decisions = decisionsOf(c)
	for _, e := range c.Evidence {
		a.Evidence = append(a.Evidence, Evidence{e.Digest, e.PredicateType, e.Signer, e.Subject})
	}
	if o := c.Observation; o != nil {
		a.Probe, a.Observed = o.By.Principal, maps.Clone(o.Body.Fields)
	}
	return a
}
