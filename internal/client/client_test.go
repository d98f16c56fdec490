package client_test

import (
	"context"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A miser is a real authority that leaves part of each answer out.
type miser struct{ api.Authority }

func (m miser) Status(ctx context.Context, id attest.ID) (*api.Status, error) {
	status := testenv.Must(m.Authority.Status(ctx, id))
	status.Arguments = nil
	return status, nil
}

func (m miser) Attest(ctx context.Context, a *api.Attestation) (*api.Intake, error) {
	intake := testenv.Must(m.Authority.Attest(ctx, a))
	intake.Proof = nil
	return intake, nil
}

func misled(t *testing.T, h *home.Home, key attest.Signer) *client.Client {
	return client.New(h.Config.Root, miser{testenv.Must(h.Authority(t.Context(), key))}, h.Now)
}

func TestWithheldArgumentsCannotBeApprovedOrRepeated(t *testing.T) {
	h := clitest.Init(t, "--approver", "alice")
	h.Publish(string(testenv.ReadFile(t, "../../examples/refund/policy.yaml")))
	id := h.Must("propose", "payments.refund", "--arg", "order=ord_1", "--arg", "amount=1", "--arg", "currency=EUR", "--arg", "note=")
	opened := h.Open()
	alice := testenv.Must(opened.Identity(t.Context(), home.Who{Principal: "alice"}))
	r := testenv.Must(misled(t, opened, alice.Signer).Review(t.Context(), attest.ID(id)))
	for verdict, want := range map[string]attest.Reason{format.Admit: attest.Forbidden, format.Refuse: ""} {
		if _, err := r.Decision(r.Bindings[0], alice.Certificate, client.Terms{Verdict: verdict}, h.Now()); attest.ReasonOf(err) != want {
			t.Errorf("%s: got %v, want %q", verdict, err, want)
		}
	}
	if _, err := r.Again(); attest.ReasonOf(err) != attest.Forbidden {
		t.Errorf("proposing it again gave %v", err)
	}
}

func TestAnAttestationNeedsItsProof(t *testing.T) {
	h := clitest.Init(t, "--approver", "alice").Open()
	key := h.Named("agent")
	_, _, err := misled(t, h, key).Attest(t.Context(), key, &format.Attestation{
		PredicateType: "https://example.com/x", Predicate: []byte("{}"),
		Subject: []format.Resource{{Name: "x", Digest: map[string]string{"sha256": format.Sum(nil).Hex()}}},
	})
	if attest.ReasonOf(err) != attest.ProofMissing {
		t.Errorf("got %v", err)
	}
}

func TestADetachedChangeTakesOnlyItsSignersSignature(t *testing.T) {
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob").Open()
	alice := testenv.Must(h.Identity(t.Context(), home.Who{Principal: "alice"}))
	bob := testenv.Must(h.Identity(t.Context(), home.Who{Principal: "bob"}))
	message := testenv.Must(client.ChangeMessage(&format.Change{Op: format.OpRevoke, Target: alice.ID(), Reason: "retired", Nonce: format.Nonce(), Signer: alice.ID()}))
	for _, c := range []struct {
		approver, signer *signed.Key
		want             attest.Reason
	}{{alice, alice, ""}, {alice, bob, attest.SignatureInvalid}, {bob, bob, attest.SignatureInvalid}} {
		_, err := client.AttachToChange(message, c.approver.Certificate, testenv.Must(c.signer.Sign(message)))
		if attest.ReasonOf(err) != c.want {
			t.Errorf("signed by %s for %s: got %v, want %q", c.signer.Principal, c.approver.Principal, err, c.want)
		}
	}
}
