package conformance

import (
	"github.com/countersign/countersign/attest"
	f "github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// byAJob has the action proposed with a key that was certified under a rule.
func byAJob(w *world) {
	w.version2[f.KindBinding], w.version2[f.KindCertificate] = true, true
	w.before["action"] = func() {
		rule := f.NewRule("release", f.Workload{
			Issuer: "https://issuer.example", Audience: "countersign", Life: hour, Principal: "agent", Profile: "clerk",
			Claims: f.Match{"repository_id": {Equals: []string{"42"}}, "ref": {Pattern: "refs/tags/v*"}},
		})
		rule.Root, rule.Policy = w.root, f.Sum([]byte("policy"))
		w.enter("rule", f.KindBinding, f.Entry{ID: w.sign("rule", rule, w.rootKeys...), Op: f.OpBinding})
		w.stage("job")
		c := &f.Certificate{
			Key: w.key("job").Key, Role: f.RoleActor, Principal: "agent", Profile: "clerk", Root: w.root, NotBefore: w.now, NotAfter: w.now + hour,
			Job: f.Job{Rule: w.carry("rule"), Attestor: w.carry("attestor"), Token: f.Sum([]byte("token")), Claims: map[string]string{"repository_id": "42", "ref": "refs/tags/v1", "run_id": "7"}},
		}
		w.enter("job", f.KindCertificate, f.Entry{ID: w.sign("job", c, w.key("attestor")), Op: f.OpCertificate})
		w.order = append(w.order[:len(w.order)-2], "job") // the certificate is all that a packet has of the rule
		w.keys["agent"], w.named["agent"] = w.key("job"), w.named["job"]
	}
}

func (w *world) carry(name string) f.Carried { return get(scheme.Carry(w.named[name])) }

func jobs() []recipe {
	job := func(change func(*world, *f.Certificate)) func(*world) {
		return all(byAJob, func(w *world) { on(w, "job", func(c *f.Certificate) { change(w, c) }) })
	}
	at := func(stage string, step func(*world)) func(*world) {
		return all(byAJob, func(w *world) { w.before[stage] = func() { step(w) } })
	}
	signedBy := func(name, key string) func(*world) {
		return func(w *world) { w.signers[name] = []attest.Signer{w.key(key)} }
	}
	retire := func(w *world) { w.change(f.OpRetire, w.id("rule"), 0, "") }
	small := func(w *world) { w.small, w.version2[f.KindHead] = true, true }
	return []recipe{
		{"job", "", byAJob},
		{"job-in-a-small-packet", "", all(byAJob, small)},
		{"job-whose-rule-was-since-retired", "", at("grant", retire)},
		{"job-in-version-1", attest.SignatureInvalid, all(byAJob, text("job", "certificate:v2", "certificate:v1"))},
		{"job-under-another-root", attest.RootMismatch, job(func(_ *world, c *f.Certificate) { c.Root = f.Sum(nil) })},
		{"job-under-a-rule-that-the-root-did-not-sign", attest.SignatureInvalid, all(byAJob, signedBy("rule", "attestor"))},
		{"job-under-a-binding-of-tools", attest.LinkMismatch, job(func(w *world, c *f.Certificate) { c.Job.Rule = w.carry("binding") })},
		{"job-certified-by-itself", attest.SignatureInvalid, all(byAJob, signedBy("job", "job"))},
		{"job-certified-by-a-gateway", attest.RoleMismatch, all(job(func(w *world, c *f.Certificate) { c.Job.Attestor = w.carry("gateway") }), signedBy("job", "gateway"))},
		{"job-from-before-its-attestor", attest.CertificateExpired, job(func(_ *world, c *f.Certificate) { c.NotBefore, c.NotAfter = start-600, start+600 })},
		{"job-as-another-principal", attest.RoleMismatch, job(func(_ *world, c *f.Certificate) { c.Principal = "builder" })},
		{"job-with-a-qualification", attest.RoleMismatch, job(func(_ *world, c *f.Certificate) { c.Qualifications = []string{"prod"} })},
		{"job-as-an-approver", attest.RoleMismatch, all(job(func(_ *world, c *f.Certificate) { c.Human, c.Owners = true, []string{"*"} }))},
		{"job-of-another-repository", attest.OutsideMatch, job(func(_ *world, c *f.Certificate) { c.Job.Claims["repository_id"] = "43" })},
		{"job-for-longer-than-its-rule-allows", attest.CertificateTooLong, job(func(_ *world, c *f.Certificate) { c.NotAfter++ })},
		{"job-under-an-unpublished-rule", attest.NotPublished, all(byAJob, func(w *world) { w.unlisted["rule"] = true })},
		{"job-under-a-retired-rule", attest.BindingRetired, at("job", retire)},
		{"job-whose-rule-is-revoked", attest.Revoked, at("grant", func(w *world) { w.revoke(w.id("rule")) })},
		{"job-whose-rule-is-revoked-in-a-small-packet", attest.Revoked, all(small, at("grant", func(w *world) { w.revoke(w.id("rule")) }))},
	}
}
