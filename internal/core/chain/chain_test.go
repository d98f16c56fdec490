package chain_test

import (
	"os"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/fixture"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/revocation"
)

// open returns a sound chain that shares nothing with any other, so a test may edit it.
func open() (*chain.Chain, *revocation.Journal, *attest.Set) {
	set := testenv.Must(attest.Parse(testenv.Must(os.ReadFile("../../../testdata/conformance/plain.intoto.jsonl"))))
	j := testenv.Must(revocation.Open(fixture.Pin, set))
	return testenv.Must(chain.OpenReceipt(j.Roots(), set, testenv.Must(signed.Only(set, format.KindReceipt)))), j, set
}

type breach struct {
	want attest.Reason
	edit func(*chain.Chain)
}

func TestAdmitAppliesEveryRule(t *testing.T) {
	if c, j, _ := open(); c.Admit(j, c.ClaimedAt()) != nil {
		t.Fatal(c.Admit(j, c.ClaimedAt()))
	}
	for _, b := range []breach{
		{attest.NotPublished, func(c *chain.Chain) { c.Claim.Body.Index = 1 }},
		{attest.CertificateExpired, func(c *chain.Chain) { c.Action.By.NotAfter = c.Claim.Body.Time }},
		{attest.KeyReused, func(c *chain.Chain) { c.Action.By.Key = c.Decisions[0].By.Key }},
		{attest.EvidenceMissing, func(c *chain.Chain) {
			c.Binding.Body.Evidence = []format.Requirement{{Field: "amount", Name: "tests", PredicateType: format.TestResultType, Signer: "principal:ci"}}
		}},
		{attest.ApprovalMissing, func(c *chain.Chain) { c.Decisions = nil }},
		{attest.GrantAudience, func(c *chain.Chain) { c.Grant.Body.Gateway = "other" }},
		{attest.GrantWindow, func(c *chain.Chain) { c.Grant.Body.NotAfter = c.Claim.Body.Time }},
		{attest.BudgetExceeded, func(c *chain.Chain) { c.Claim.Body.Budgets = nil }},
		{attest.EffectKeyMismatch, func(c *chain.Chain) { c.Claim.Body.EffectKey = format.Sum(nil) }},
	} {
		c, j, _ := open()
		b.edit(c)
		if err := c.Admit(j, c.ClaimedAt()); attest.ReasonOf(err) != b.want {
			t.Errorf("got %v, want %s", err, b.want)
		}
	}
	c, j, _ := open()
	c.Action.Body.Tool = "other"
	if err, want := c.Admit(j, c.ClaimedAt()), c.CheckAction(); want == nil || attest.ReasonOf(err) != attest.ReasonOf(want) {
		t.Errorf("for a tool that the binding lacks: got %v, want %v", err, want)
	}
}

func TestSealAppliesEveryRule(t *testing.T) {
	if c, j, _ := open(); c.Seal(j, c.SealedAt()) != nil {
		t.Fatal(c.Seal(j, c.SealedAt()))
	}
	for _, b := range []breach{
		{attest.NotPublished, func(c *chain.Chain) { c.Receipt.Body.Index = 1 }},
		{attest.CertificateExpired, func(c *chain.Chain) { c.Observation.By.NotAfter = c.Receipt.Body.Time }},
		{attest.KeyReused, func(c *chain.Chain) { c.Observation.By.Key = c.Claimant.Key }},
		{attest.ProbeNotSeparate, func(c *chain.Chain) { c.Request.Body.Probe = "other" }},
		{attest.ProbeWindow, func(c *chain.Chain) { c.Observation.Body.Time = c.Request.Body.NotAfter }},
		{attest.OutcomeMismatch, func(c *chain.Chain) { c.Observation.Body.Fields = nil }},
		{attest.IndependenceMismatch, func(c *chain.Chain) { c.Manifest.Body.Independence = format.Unobserved }},
	} {
		c, j, _ := open()
		b.edit(c)
		if err := c.Seal(j, c.SealedAt()); attest.ReasonOf(err) != b.want {
			t.Errorf("got %v, want %s", err, b.want)
		}
	}
}

func TestLinksMustAgree(t *testing.T) {
	other := format.Sum(nil)
	for name, edit := range map[string]func(*chain.Chain){
		"the claim's action":    func(c *chain.Chain) { c.Claim.Body.Action = other },
		"the request's binding": func(c *chain.Chain) { c.Request.Body.Binding = other },
		"the manifest's grant":  func(c *chain.Chain) { c.Manifest.Body.Grant = other },
		"the receipt's place":   func(c *chain.Chain) { c.Receipt.Body.Index = c.Claim.Body.Index },
	} {
		c, j, set := open()
		edit(c) // the set shares what was decoded
		if _, err := chain.OpenReceipt(j.Roots(), set, c.Receipt.ID()); attest.ReasonOf(err) != attest.LinkMismatch {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestGatherFindsWhatAChainNeeds(t *testing.T) {
	c, j, set := open()
	gathered := chain.Gather(set.Find, c.Grant.ID())
	if _, err := chain.OpenGrant(j.Roots(), gathered, c.Grant.ID()); err != nil || gathered.Find(c.Claim.ID()) != nil {
		t.Errorf("a grant's statements lack one, or hold its claim: %v", err)
	}
	if _, err := chain.OpenReceipt(j.Roots(), chain.Gather(set.Find, c.Receipt.ID()), c.Receipt.ID()); err != nil {
		t.Error(err)
	}
}
