package chain

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// CheckRequest checks that a probe may answer the request at a time.
func (c *Chain) CheckRequest(probe *format.Certificate, at format.Time) error {
	switch r := c.Request.Body; {
	case r.Probe != c.Tool.Probe || r.Probe != probe.Principal:
		return attest.ProbeNotSeparate.Errorf("the binding names the probe %q, the request %q, and the one that answers is %q", c.Tool.Probe, r.Probe, probe.Principal)
	case probe.Principal == c.Tool.Gateway:
		return attest.ProbeNotSeparate.Errorf("%s is both the gateway and the probe", probe.Principal)
	case r.NotBefore < c.Claim.Body.Time || r.NotAfter > r.NotBefore.Add(format.MaxWindow):
		return attest.ProbeWindow.Errorf("the probe request starts before the claim or lasts longer than %v", format.MaxWindow)
	case !at.Within(r.NotBefore, r.NotAfter):
		return attest.ProbeWindow.Errorf("the probe request runs from %s to %s, which does not cover %s", r.NotBefore, r.NotAfter, at)
	}
	return nil
}

// CheckProbe checks the observation, if there is one, for a manifest that
// enters the log at a time.
func (c *Chain) CheckProbe(sealed format.Time) error {
	if c.Observation == nil {
		return nil
	}
	if err := c.CheckRequest(c.Observation.By.Certificate, c.Observation.Body.Time); err != nil {
		return err
	}
	if c.Observation.Body.Time > sealed.Add(format.Skew) {
		return attest.ProbeWindow.Errorf("the observation is dated after the receipt")
	}
	return nil
}

// independence returns the highest level that the evidence supports.
func (c *Chain) independence(gateway *format.Certificate, declared string) string {
	if c.Observation == nil {
		return format.Unobserved
	}
	// The probe must differ from whoever wrote, and from whoever reports.
	probe := c.Observation.By.Operator
	if operators := []string{gateway.Operator, c.Claimant.Operator}; probe != "" && !slices.Contains(operators, "") && !slices.Contains(operators, probe) {
		return format.Organizational
	}
	return format.Separations[min(slices.Index(format.Separations, declared), slices.Index(format.Separations, c.Observation.Body.Separation))]
}

// NewManifest returns a gateway's account of c. The separation must be one of
// [format.Separations].
func (c *Chain) NewManifest(gateway *format.Certificate, dispatch, separation string) *format.Manifest {
	m := c.links()
	m.Dispatch, m.StoppedAt, m.Separation, m.Review = dispatch, c.StoppedAt, separation, format.ReviewInternal
	m.Outcome, m.Independence = c.Outcome(dispatch), c.independence(gateway, separation)
	return &m
}

// CheckManifest checks who gave the account, and recomputes what it concludes.
func (c *Chain) CheckManifest() error {
	m, by := c.Manifest.Body, c.Manifest.By
	if err := c.CheckGateway(by.Certificate); err != nil {
		return err
	}
	want := c.NewManifest(by.Certificate, m.Dispatch, m.Separation)
	switch {
	case c.FailsOnWord(m.Dispatch) && by.Key.ID() != c.Claimant.Key.ID():
		return attest.NotClaimant.Errorf("only the key that made the claim can say %s", m.Dispatch)
	case m.StoppedAt > int64(len(c.listed())):
		return attest.OutcomeMismatch.Errorf("the manifest stops at file %d, which the action does not have", m.StoppedAt)
	case m.Outcome != want.Outcome:
		return attest.OutcomeMismatch.Errorf("the manifest says %s, and the evidence gives %s", m.Outcome, want.Outcome)
	case m.Independence != want.Independence:
		return attest.IndependenceMismatch.Errorf("the manifest says that independence is %s, and the evidence gives %s", m.Independence, want.Independence)
	}
	return nil
}

// Enforced returns nil unless the binding was in shadow.
func (c *Chain) Enforced() error {
	switch {
	case c.Waived != "":
		return attest.NotEnforced.Errorf("binding %s was not enforced, and enforcement would have refused with %s", c.Binding.Body.Name, c.Waived)
	case c.Shadow():
		return attest.NotEnforced.Errorf("binding %s was in shadow, so its gate was not enforced", c.Binding.Body.Name)
	}
	return nil
}
