package keys_test

import (
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

const noon format.Time = 1_800_014_400

var agent = keytest.New(format.SchemeEd25519, "agent")

func certificate(under *attest.Envelope, edits ...func(*format.Certificate)) *format.Certificate {
	c := &format.Certificate{Key: agent.Key, NotAfter: noon + day, NotBefore: noon, Principal: "agent", Role: format.RoleActor, Root: under.ID()}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func action(cert *attest.Envelope) *format.Action {
	return &format.Action{Arguments: format.Sum(nil), Signer: cert.ID(), Time: noon, Tool: "git.merge"}
}

func TestCertificate(t *testing.T) {
	v1 := sign(root(nil, 2, ann, ben), by(ann, ben))
	v2 := sign(root(v1, 1, cyd), by(ann, ben, cyd))
	roots := testenv.Must(keys.OpenRoots(v1.ID(), attest.NewSet(v1, v2)))
	for name, c := range map[string]struct {
		e      *attest.Envelope
		reason attest.Reason
	}{
		"under the old root":     {sign(certificate(v1), by(ann, ben)), ""},
		"under the new root":     {sign(certificate(v2), by(cyd)), ""},
		"below the threshold":    {sign(certificate(v1), by(ann, agent)), attest.SignatureInvalid},
		"another version's keys": {sign(certificate(v2), by(ann, ben)), attest.SignatureInvalid},
		"another root":           {sign(certificate(sign(root(nil, 1, cyd), nil)), by(cyd)), attest.RootMismatch},
		"a second too long":      {sign(certificate(v2, func(c *format.Certificate) { c.NotAfter++ }), by(cyd)), attest.CertificateTooLong},
		"a role with no cap":     {sign(certificate(v2, func(c *format.Certificate) { c.Role = format.RoleIssuer }), by(cyd)), attest.CertificateTooLong},
		"not a certificate":      {v1, attest.LinkMismatch},
		"malformed":              {sign(certificate(v2), by(cyd), `"agent"`, `""`), attest.StatementMalformed},
		"newer":                  {sign(certificate(v2), by(cyd), `"principal"`, `"only":1,"principal"`), attest.Unsupported},
		"newer but forged":       {sign(certificate(v2), by(agent), "certificate:v1", "certificate:v2"), attest.SignatureInvalid},
	} {
		if _, err := roots.Certificate(attest.NewSet(c.e), c.e.ID()); attest.ReasonOf(err) != c.reason {
			t.Errorf("%s: got %s (%v), want %q", name, attest.ReasonOf(err), err, c.reason)
		}
	}
	if err := roots.Signed(sign(certificate(v2), by(cyd), `"agent"`, `""`)); attest.ReasonOf(err) != attest.StatementMalformed {
		t.Errorf("Signed gives %v for a malformed statement", err)
	}
}

func TestValidAt(t *testing.T) {
	v1 := sign(root(nil, 1, ann), by(ann))
	e := sign(certificate(v1), by(ann))
	c := testenv.Must(testenv.Must(keys.OpenRoots(v1.ID(), attest.NewSet(v1))).Certificate(attest.NewSet(e), e.ID()))
	for at, want := range map[format.Time]attest.Reason{noon - 61: attest.CertificateExpired, noon - 60: "", noon + day - 1: "", noon + day: attest.CertificateExpired} {
		if err := c.ValidAt(at.Std()); attest.ReasonOf(err) != want {
			t.Errorf("at %s: got %v", at, err)
		}
	}
}

func TestSigner(t *testing.T) {
	v1 := sign(root(nil, 1, ann), by(ann))
	cert := sign(certificate(v1), by(ann))
	probe := sign(certificate(v1, func(c *format.Certificate) { c.Role = format.RoleProbe }), by(ann))
	selfMade := sign(certificate(v1, func(c *format.Certificate) { c.Principal = "alice" }), by(agent))
	set := attest.NewSet(v1, cert, probe, selfMade)
	roots := testenv.Must(keys.OpenRoots(v1.ID(), set))

	c := testenv.Must(roots.Signer(set, sign(action(cert), by(ben, agent))))
	if c.Principal() != "agent" || c.Role() != "actor" || c.KeyID() != agent.KeyID() || c.Envelope() != cert {
		t.Errorf("got %s in the role %s", c.Principal(), c.Role())
	}
	for name, c := range map[string]struct {
		e      *attest.Envelope
		reason attest.Reason
	}{
		"unsigned":              {sign(action(cert), nil), attest.SignatureInvalid},
		"signed by the root":    {sign(action(cert), by(ann)), attest.SignatureInvalid},
		"self-made certificate": {sign(action(selfMade), by(agent)), attest.SignatureInvalid},
		"wrong role":            {sign(action(probe), by(agent)), attest.RoleMismatch},
		"no such certificate":   {sign(action(attest.New(nil)), by(agent)), attest.StatementMissing},
		"no signer":             {cert, attest.StatementMalformed},
		"not canonical":         {sign(action(cert), by(agent), `"tool":`, `"tool": `), attest.StatementMalformed},
		"unknown member":        {sign(action(cert), by(agent), `"work"`, `"unless":1,"work"`), attest.Unsupported},
		"unknown kind":          {sign(action(cert), by(agent), "action:v1", "wish:v1"), attest.Unsupported},
		"unknown version":       {sign(action(cert), by(agent), "action:v1", "action:v2"), attest.Unsupported},
		"newer but forged":      {sign(action(cert), by(ben), "action:v1", "action:v2"), attest.SignatureInvalid},
		"newer, wrong role":     {sign(action(probe), by(agent), "action:v1", "action:v2"), attest.RoleMismatch},
	} {
		if _, err := roots.Signer(set, c.e); attest.ReasonOf(err) != c.reason {
			t.Errorf("%s: got %s (%v), want %s", name, attest.ReasonOf(err), err, c.reason)
		}
	}
}
