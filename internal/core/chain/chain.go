// Package chain is the one check of the statements that lead from an action to
// its receipt. Issuer, gateway, probe and verifier all call it.
//
// A [Chain] grows a link at a time. Opening a link checks its signatures and
// the ids that it names; the methods then apply the rules, each on its own so
// that a verifier can report them one by one.
package chain

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Chain is authentic statements that name one another. Those after the link
// at which it was opened are nil.
type Chain struct {
	Action    *signed.Action
	Binding   *signed.Binding
	Tool      format.Tool
	Decisions []*signed.Decision
	Evidence  []format.Evidence
	Witnesses []*signed.Certificate // our own signers of the evidence
	Waived    string

	Grant    *signed.Statement[format.Grant]
	Claim    *signed.Statement[format.Claim]
	Claimant *signed.Certificate

	Request     *signed.Statement[format.ProbeRequest]
	Observation *signed.Statement[format.Observation]
	Manifest    *signed.Manifest
	Receipt     *signed.Statement[format.Receipt]

	// StoppedAt is the manifest's, or that of the one which a gateway is about to sign.
	StoppedAt int64
}

// A Basis names what admits an action. A grant signs one, and the record of a
// counted call holds one.
type Basis struct {
	Action    attest.ID         `json:"action"`
	Binding   attest.ID         `json:"binding"`
	Decisions []attest.ID       `json:"decisions,omitempty"`
	Evidence  []format.Evidence `json:"evidence,omitempty"`
	Waived    string            `json:"waived,omitempty"`
}

// Basis returns the ids of what admits c's action.
func (c *Chain) Basis() Basis {
	b := Basis{Action: c.Action.ID(), Binding: c.Binding.ID(), Evidence: c.Evidence, Waived: c.Waived}
	for _, d := range c.Decisions {
		b.Decisions = append(b.Decisions, d.ID())
	}
	return b
}

// OpenBasis opens an action, its binding and its decisions.
func OpenBasis(roots *keys.Roots, set *attest.Set, b Basis) (_ *Chain, err error) {
	c := &Chain{Evidence: b.Evidence, Waived: b.Waived}
	if c.Action, err = signed.Open[format.Action](roots, set, b.Action); err != nil {
		return nil, err
	}
	if c.Binding, err = signed.Open[format.Binding](roots, set, b.Binding); err != nil {
		return nil, err
	}
	c.Tool = c.Binding.Body.Tools[c.Action.Body.Tool]
	for _, id := range b.Decisions {
		d, err := signed.Open[format.Decision](roots, set, id)
		if err != nil {
			return nil, err
		}
		c.Decisions = append(c.Decisions, d)
	}
	for _, e := range b.Evidence {
		if e.Certificate == "" {
			continue
		}
		witness, err := signed.OpenCertificate(roots, set, e.Certificate)
		if err != nil {
			return nil, err
		}
		if e.Signer != format.PrincipalSigner(witness.Principal) {
			return nil, mislinked("evidence", "its signer's certificate")
		}
		c.Witnesses = append(c.Witnesses, witness)
	}
	return c, nil
}

// OpenGrant opens a grant and all that it rests on.
func OpenGrant(roots *keys.Roots, set *attest.Set, id attest.ID) (*Chain, error) {
	g, err := signed.Open[format.Grant](roots, set, id)
	if err != nil {
		return nil, err
	}
	c, err := OpenBasis(roots, set, Basis{g.Body.Action, g.Body.Binding, g.Body.Decisions, g.Body.Evidence, g.Body.Waived})
	if err != nil {
		return nil, err
	}
	c.Grant = g
	return c, nil
}

// OpenClaim opens a claim and all that it rests on.
func OpenClaim(roots *keys.Roots, set *attest.Set, id attest.ID) (*Chain, error) {
	claim, err := signed.Open[format.Claim](roots, set, id)
	if err != nil {
		return nil, err
	}
	c, err := OpenGrant(roots, set, claim.Body.Grant)
	if err != nil {
		return nil, err
	}
	if c.Claimant, err = signed.OpenCertificate(roots, set, claim.Body.Claimant); err != nil {
		return nil, err
	}
	c.Claim = claim
	if claim.Body.Action != c.Action.ID() {
		return nil, mislinked("claim", "its grant's action")
	}
	return c, nil
}

// OpenRequest opens a probe request and all that it rests on.
func OpenRequest(roots *keys.Roots, set *attest.Set, id attest.ID) (*Chain, error) {
	r, err := signed.Open[format.ProbeRequest](roots, set, id)
	if err != nil {
		return nil, err
	}
	c, err := OpenClaim(roots, set, r.Body.Claim)
	if err != nil {
		return nil, err
	}
	c.Request = r
	if r.Body.Action != c.Action.ID() || r.Body.Binding != c.Binding.ID() {
		return nil, mislinked("probe request", "its claim's action and binding")
	}
	return c, nil
}

// OpenObservation opens an observation and all that it rests on.
func OpenObservation(roots *keys.Roots, set *attest.Set, id attest.ID) (*Chain, error) {
	o, err := signed.Open[format.Observation](roots, set, id)
	if err != nil {
		return nil, err
	}
	c, err := OpenRequest(roots, set, o.Body.Request)
	if err != nil {
		return nil, err
	}
	c.Observation = o
	return c, nil
}

// OpenManifest opens a manifest and all that it rests on.
func OpenManifest(roots *keys.Roots, set *attest.Set, id attest.ID) (c *Chain, _ error) {
	manifest, err := signed.Open[format.Manifest](roots, set, id)
	if err != nil {
		return nil, err
	}
	m := manifest.Body
	if m.Observation == "" {
		c, err = OpenClaim(roots, set, m.Claim)
	} else {
		c, err = OpenObservation(roots, set, m.Observation)
	}
	if err != nil {
		return nil, err
	}
	c.Manifest, c.StoppedAt = manifest, m.StoppedAt
	want := c.links()
	if m.Action != want.Action || m.Artifact != want.Artifact || m.Binding != want.Binding || m.Claim != want.Claim ||
		m.Grant != want.Grant || m.Request != want.Request || !slices.Equal(m.Decisions, want.Decisions) {
		return nil, mislinked("manifest", "the statements that its claim and observation rest on")
	}
	return c, nil
}

// links returns a manifest that names c's statements and says nothing else.
func (c *Chain) links() format.Manifest {
	m := format.Manifest{Action: c.Action.ID(), Binding: c.Binding.ID(), Claim: c.Claim.ID(), Decisions: c.Grant.Body.Decisions, Grant: c.Grant.ID()}
	m.Artifact, _ = format.ParseID(c.Action.Body.Fields[format.ArtifactField])
	if c.Observation != nil {
		m.Request, m.Observation = c.Request.ID(), c.Observation.ID()
	}
	return m
}

// OpenReceipt opens a whole chain.
func OpenReceipt(roots *keys.Roots, set *attest.Set, id attest.ID) (*Chain, error) {
	r, err := signed.Open[format.Receipt](roots, set, id)
	if err != nil {
		return nil, err
	}
	c, err := OpenManifest(roots, set, r.Body.Manifest)
	if err != nil {
		return nil, err
	}
	c.Receipt = r
	if r.Body.Index <= c.Claim.Body.Index || r.Body.Time < c.Claim.Body.Time {
		return nil, attest.LinkMismatch.Errorf("the receipt does not come after the claim")
	}
	return c, nil
}

func mislinked(what, want string) error {
	return attest.LinkMismatch.Errorf("the %s does not name %s", what, want)
}

// A Point is a place in the log, with the time there.
type Point struct {
	Index int64
	Time  format.Time
}

// ClaimedAt returns where the action was spent.
func (c *Chain) ClaimedAt() Point { return Point{c.Claim.Body.Index, c.Claim.Body.Time} }

// SealedAt returns where the manifest entered the log.
func (c *Chain) SealedAt() Point { return Point{c.Receipt.Body.Index, c.Receipt.Body.Time} }

// Admit applies every rule for spending c's action at a point.
func (c *Chain) Admit(j journal.Standing, at Point) error {
	if err := c.Authorization().Holds(j, at); err != nil {
		return err
	}
	if err := c.CheckKeys(); err != nil {
		return err
	}
	if err := c.CheckAction(); err != nil {
		return err
	}
	if err := c.CheckEvidence(); err != nil {
		return err
	}
	if err := c.CheckDecisions(at.Time); err != nil {
		return err
	}
	if err := c.CheckGrant(at.Time); err != nil {
		return err
	}
	return c.CheckClaim()
}

// Seal applies every rule for entering c's manifest in the log at a point.
// What authorized the write is not judged again: an account of a write is
// wanted most when its authority has since been revoked.
func (c *Chain) Seal(j journal.Standing, at Point) error {
	if err := c.Account().Holds(j, at); err != nil {
		return err
	}
	if err := c.CheckKeys(); err != nil {
		return err
	}
	if err := c.CheckProbe(at.Time); err != nil {
		return err
	}
	return c.CheckManifest()
}
