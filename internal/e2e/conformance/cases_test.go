package conformance

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	f "github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

// A recipe is one way to go wrong, and what that must give.
type recipe struct {
	name   string
	reason attest.Reason // none if it is valid
	apply  func(*world)
}

func recipes() []recipe {
	return slices.Concat(files(), schemes(), roots(), payloads(), links(), reach(), decisions(), claims(), outcomes(), journals(), revocations(), version2(), custodies(), excerpts(), witnesses(), jobs(), sets())
}

var other = f.Sum([]byte("something else"))

// edit is the recipe that changes one statement.
func edit[T any](name string, change func(*T)) func(*world) {
	return func(w *world) { on(w, name, change) }
}

func text(name, old, with string) func(*world) {
	return func(w *world) { w.replace(name, old, with) }
}

func signedBy(name, key string) func(*world) {
	return func(w *world) { w.signers[name] = []attest.Signer{w.key(key)} }
}

func all(steps ...func(*world)) func(*world) {
	return func(w *world) {
		for _, step := range steps {
			step(w)
		}
	}
}

func eachLine(change func(string) string) func(*world) {
	return func(w *world) {
		w.then(func() {
			for i, line := range w.packet {
				w.packet[i] = change(line)
			}
		})
	}
}

func dropped(name string) func(*world) {
	return func(w *world) { w.then(func() { w.packet = without(w.packet, w.line(name)) }) }
}

func files() []recipe {
	list := []recipe{
		{"plain", "", func(*world) {}},
		{"lines-reversed", "", func(w *world) { w.then(func() { slices.Reverse(w.packet) }) }},
		{"crlf-bom-and-blank-lines", "", func(w *world) {
			w.then(func() { w.packet = []string{"\ufeff" + strings.Join(w.packet, "\r\n\r\n") + "\r"} })
		}},
		{"pretty-printed", "", eachLine(func(line string) string {
			v := jsontext.Value(line)
			return string(get(&v, v.Indent()).Clone())
		})},
		{"one-array", "", func(w *world) { w.then(func() { w.packet = []string{"[" + strings.Join(w.packet, ",") + "]"} }) }},
		{"escaped-slashes", "", eachLine(strings.NewReplacer("/", `\/`).Replace)},
		{"foreign-lines", "", func(w *world) {
			w.then(func() { w.packet = append(w.packet, "# a comment", `{"type":"urn:countersign:witness:v1"}`, "42") })
		}},
		{"url-safe-unpadded-base64", "", func(w *world) {
			w.then(func() {
				for i, name := range w.order {
					payload := f.Bytes(w.named[name])
					w.packet[i] = strings.Replace(w.packet[i], base64.StdEncoding.EncodeToString(payload), base64.RawURLEncoding.EncodeToString(payload), 1)
				}
			})
		}},
		{"extra-signatures-and-wrong-hints", "", eachLine(strings.NewReplacer(`"signatures":[{"keyid":"`, `"x":1,"signatures":[{"sig":"?"},{"sig":"AAAA"},7,{"keyid":"no-`).Replace)},
		{"damaged-copy-beside-a-good-one", "", func(w *world) {
			w.then(func() {
				w.packet = append([]string{strings.Replace(w.line("grant"), `"sig":"`, `"sig":"AAAA`, 1)}, w.packet...)
			})
		}},
		{"another-payload-type", attest.StatementMissing, func(w *world) {
			w.then(func() {
				w.packet = append(without(w.packet, w.line("grant")), strings.Replace(w.line("grant"), "in-toto+json", "other+json", 1))
			})
		}},
		{"envelope-with-a-name-twice", attest.StatementMissing, func(w *world) {
			w.then(func() { w.packet = append(without(w.packet, w.line("grant")), `{"x":1,"x":2,`+w.line("grant")[1:]) })
		}},
	}
	for _, name := range []string{"binding", "action", "decision:bob", "grant", "claim", "request", "observation", "manifest", "receipt", "alice"} {
		label := strings.NewReplacer(":bob", "", "alice", "certificate").Replace(name)
		list = append(list,
			recipe{label + "-dropped", attest.StatementMissing, dropped(name)},
			recipe{label + "-signed-by-a-stranger", attest.SignatureInvalid, signedBy(name, "stranger")})
	}
	return list
}

func schemes() []recipe {
	const touched, verified = keytest.Touched, keytest.Touched | keytest.Verified
	ed, p256 := keytest.Ed25519("alice"), keytest.P256("alice")
	alice := func(s keytest.Signer, presence string) func(*world) {
		return func(w *world) {
			w.keys["alice"], w.keys["bob"] = s, keytest.New(f.SchemeWebAuthn, "bob")
			on(w, "binding", func(b *f.Binding) { b.Gate.Presence = presence })
		}
	}
	return []recipe{
		{"p256", "", alice(keytest.Plain(p256), "")},
		{"sshsig-ed25519", "", alice(keytest.SSH(ed), "")},
		{"sshsig-p256", "", alice(keytest.SSH(p256), "")},
		{"fido-ed25519-touched", "", alice(keytest.FIDO(ed, touched), f.PresenceTouch)},
		{"fido-p256-verified", "", alice(keytest.FIDO(p256, verified), f.PresenceVerified)},
		{"passkey-ed25519-verified", "", alice(keytest.WebAuthn(ed, verified), f.PresenceVerified)},
		{"fido-untouched", attest.SignatureInvalid, alice(keytest.FIDO(ed, 0), "")},
		{"fido-unverified", attest.PresenceRequired, alice(keytest.FIDO(ed, touched), f.PresenceVerified)},
		{"passkey-unverified", attest.PresenceRequired, alice(keytest.WebAuthn(p256, touched), f.PresenceVerified)},
		{"passkey-backed-up-but-not-eligible", attest.SignatureInvalid, alice(keytest.WebAuthn(p256, touched|keytest.BackedUp), "")},
		{"key-file-where-touch-is-needed", attest.PresenceRequired, alice(keytest.SSH(ed), f.PresenceTouch)},
		{"passkey-for-another-origin", attest.SignatureInvalid, all(alice(keytest.WebAuthn(p256, verified), ""),
			edit("alice", func(c *f.Certificate) { c.Key.Origin = "https://other.example" }))},
		{"passkey-for-another-relying-party", attest.SignatureInvalid, all(alice(keytest.WebAuthn(p256, verified), ""),
			edit("alice", func(c *f.Certificate) { c.Key.RPID = "other.example" }))},
		{"plain-signature-under-sshsig", attest.SignatureInvalid, edit("alice", func(c *f.Certificate) { c.Key.Scheme = f.SchemeSSH })},
		{"scheme-from-a-later-release", attest.Unsupported, text("alice", `"scheme":"ed25519"`, `"scheme":"ml-dsa-44"`)},
	}
}

// rotated rotates the root after the packet, and exports the journal under the new one.
func rotated(after func(*world)) func(*world) {
	return func(w *world) {
		w.then(func() {
			w.newRoot("root#2", "root-2a", "root-2b")
			w.certify("journal#2", f.RoleRevocation)
			w.export("journal#2", "root#2")
			after(w)
		})
	}
}

func roots() []recipe {
	nothing := func(*world) {}
	twoKeys := func(w *world) {
		on(w, "root", func(r *f.Root) { r.Keys, r.Threshold = append(r.Keys, w.key("spare").Key), 2 })
	}
	return []recipe{
		{"wrong-pin", attest.RootMismatch, func(w *world) { w.then(func() { w.pin = other }) }},
		{"pin-of-a-certificate", attest.RootMismatch, func(w *world) { w.then(func() { w.pin = w.id("alice") }) }},
		{"root-dropped", attest.RootMismatch, dropped("root")},
		{"root-below-its-threshold", attest.SignatureInvalid, twoKeys},
		{"certificate-below-the-threshold", attest.SignatureInvalid, all(twoKeys, func(w *world) {
			w.signers["root"] = []attest.Signer{w.key("root"), w.key("spare")}
		})},
		{"certificate-of-another-root", attest.RootMismatch, edit("alice", func(c *f.Certificate) { c.Root = other })},
		{"rotated", "", rotated(nothing)},
		{"rotated-and-pinned-anew", "", rotated(func(w *world) { w.pin = w.id("root#2") })},
		{"rotation-withheld", attest.JournalMissing, rotated(func(w *world) { w.journal = without(w.journal, w.line("root#2")) })},
		{"rotation-without-the-old-root", attest.SignatureInvalid, all(rotated(func(w *world) { w.pin = w.id("root#2") }), func(w *world) {
			w.signers["root#2"] = []attest.Signer{w.key("root-2a"), w.key("root-2b")}
		})},
		{"rotation-that-skips-a-version", attest.LinkMismatch, all(rotated(nothing), edit("root#2", func(r *f.Root) { r.Version = 3 }))},
		{"rotation-of-another-journal", attest.JournalForked, all(rotated(nothing), edit("root#2", func(r *f.Root) { r.Journal.Hash = other }))},
		{"rotation-without-new-proofs", attest.HeadRevoked, rotated(func(w *world) { w.journal = without(w.journal, "proof:v1") })},
		{"new-root-signs-for-a-journal-without-it", attest.HeadRevoked, all(rotated(nothing), func(w *world) { w.unlisted["root#2"] = true })},
		{"rotation-missing-from-the-journal", attest.HeadRevoked, func(w *world) {
			w.then(func() { w.newRoot("root#2", "root-2"); w.packet = append(w.packet, w.line("root#2")) })
		}},
		{"head-by-the-old-root-hides-the-rotation", attest.JournalIncomplete, func(w *world) {
			w.later(func() { w.newRoot("root#2", "root-2") })
		}},
		{"two-successors", attest.RootForked, func(w *world) {
			w.then(func() {
				first, keys := w.root, w.rootKeys
				w.newRoot("root#2", "root-2")
				w.root, w.rootKeys = first, keys
				w.newRoot("root#3", "root-3")
				w.packet = append(w.packet, w.line("root#2"), w.line("root#3"))
			})
		}},
		{"binding-by-a-replaced-root", attest.NotPublished, func(w *world) {
			w.before["action"] = func() {
				first, keys := w.root, w.rootKeys
				w.newRoot("root#2", "root-2")
				w.certify("journal", f.RoleRevocation)
				w.root, w.rootKeys = first, keys
				on(w, "binding", func(b *f.Binding) { b.Version = "2" })
				w.publish("binding", w.id("binding"))
			}
		}},
		{"certificate-beyond-the-cap", attest.CertificateTooLong, edit("bob", func(c *f.Certificate) { c.NotAfter = c.NotBefore + 90*day + 1 })},
		{"certificate-ended-at-the-claim", attest.CertificateExpired, edit("bob", func(c *f.Certificate) { c.NotAfter = start + 40 })},
		{"certificate-ends-just-after-the-claim", "", edit("bob", func(c *f.Certificate) { c.NotAfter = start + 41 })},
		{"certificate-starts-within-the-skew", "", edit("bob", func(c *f.Certificate) { c.NotBefore = start + 100 })},
		{"certificate-starts-beyond-the-skew", attest.CertificateExpired, edit("bob", func(c *f.Certificate) { c.NotBefore = start + 101 })},
		{"probe-certificate-ended-at-the-receipt", attest.CertificateExpired, edit("probe", func(c *f.Certificate) { c.NotAfter = start + 60 })},
		{"certificate-of-another-role", attest.RoleMismatch, edit("issuer", func(c *f.Certificate) { c.Role = f.RoleProbe })},
		{"one-key-as-gateway-and-probe", attest.KeyReused, func(w *world) { w.keys["probe"] = w.key("gateway") }},
	}
}

func payloads() []recipe {
	const predicate = `"predicate":{`
	return []recipe{
		{"extension-is-ignored", "", edit("grant", func(g *f.Grant) { g.Ext = f.Object(`{"z":[1,{"é":true}],"😀":"","ﬁ":0}`) })},
		{"hostile-text", "", edit("action", func(a *f.Action) {
			a.Fields["note"] = "<img src=x onerror=alert(1)></script>\x1b[2J\u202e=1+1\n\"'\\"
		})},
		{"unknown-member", attest.Unsupported, text("grant", predicate, predicate+`"a":1,`)},
		{"unknown-nested-member", attest.Unsupported, text("binding", `"gate":{`, `"gate":{"delay":60,`)},
		{"later-version", attest.Unsupported, text("decision:bob", "decision:v1", "decision:v3")},
		{"later-kind", attest.Unsupported, text("decision:bob", "decision:v1", "vote:v1")},
		{"later-receipt", attest.Unsupported, text("receipt", "receipt:v1", "receipt:v2")},
		{"later-version-forged", attest.SignatureInvalid, all(text("grant", "grant:v1", "grant:v2"), signedBy("grant", "stranger"))},
		{"white-space", attest.StatementMalformed, text("grant", predicate, predicate+" ")},
		{"members-out-of-order", attest.StatementMalformed, text("grant", predicate, predicate+`"waived":"x",`)},
		{"needless-escape", attest.StatementMalformed, text("grant", `"nonce":"g"`, `"nonce":"\u0067"`)},
		{"null", attest.StatementMalformed, text("grant", `"gateway":`, `"ext":null,"gateway":`)},
		{"empty-optional-member", attest.StatementMalformed, text("grant", `"gateway":`, `"evidence":[],"gateway":`)},
		{"required-member-absent", attest.StatementMalformed, text("grant", `"nonce":"g",`, "")},
		{"fraction", attest.StatementMalformed, text("claim", `"count":1`, `"count":1.5`)},
		{"number-beyond-2-to-the-53", attest.StatementMalformed, text("claim", `"count":1`, `"count":9007199254740992`)},
		{"time-with-an-offset", attest.StatementMalformed, text("action", `Z"`, `+00:00"`)},
		{"thirtieth-of-february", attest.StatementMalformed, text("action", "2027-01-04", "2027-02-30")},
		{"subject-differs", attest.StatementMalformed, text("grant", `"name":"action"`, `"name":"other"`)},
		{"older-statement-type", attest.StatementMalformed, text("grant", "Statement/v1", "Statement/v0.1")},
		{"name-twice", attest.LinkMismatch, text("grant", predicate, predicate+`"nonce":"x",`)},
	}
}

func links() []recipe {
	return []recipe{
		{"claim-for-another-action", attest.LinkMismatch, edit("claim", func(c *f.Claim) { c.Action = other })},
		{"request-under-another-binding", attest.LinkMismatch, edit("request", func(r *f.ProbeRequest) { r.Binding = other })},
		{"manifest-omits-a-decision", attest.LinkMismatch, edit("manifest", func(m *f.Manifest) { m.Decisions = m.Decisions[:1] })},
		{"manifest-names-another-claim", attest.LinkMismatch, edit("manifest", func(m *f.Manifest) { m.Claim = other })},
		{"manifest-adds-an-artifact", attest.LinkMismatch, edit("manifest", func(m *f.Manifest) { m.Artifact = other })},
		{"action-cited-as-a-decision", attest.LinkMismatch, edit("grant", func(g *f.Grant) { g.Decisions[0] = g.Action })},
		{"binding-named-as-the-signer", attest.LinkMismatch, edit("grant", func(g *f.Grant) { g.Signer = g.Binding })},
		{"no-signer", attest.StatementMalformed, text("grant", `"signer":`, `"signor":`)},
		{"receipt-before-the-claim", attest.LinkMismatch, edit("receipt", func(r *f.Receipt) { r.Index-- })},
		{"receipts-of-two-actions", attest.PacketAmbiguous, func(w *world) {
			w.before["head"] = func() {
				m := *f.PredicateOf(w.named["manifest"]).(*f.Manifest)
				m.Action = other
				w.seal("#2", &m)
			}
		}},
	}
}

func field(name, value string) func(*world) {
	return edit("action", func(a *f.Action) { a.Fields[name] = value })
}

func binding(change func(*f.Binding)) func(*world) { return edit("binding", change) }

func reach() []recipe {
	rule := func(r f.Rule) func(*world) { return binding(func(b *f.Binding) { b.Match["order"] = r }) }
	evidence := func(signer string, change func(*f.Evidence)) func(*world) {
		return func(w *world) {
			w.witnesses = []string{"builder"}
			on(w, "binding", func(b *f.Binding) {
				b.Evidence = []f.Requirement{{Name: "review", Field: "order", PredicateType: "urn:example:review", Signer: "principal:" + signer}}
			})
			on(w, "grant", func(g *f.Grant) {
				g.Evidence = []f.Evidence{{Digest: other, Certificate: w.id(signer), Subject: "eu/1042", PredicateType: "urn:example:review", Signer: "principal:" + signer}}
				change(&g.Evidence[0])
			})
		}
	}
	asIs := func(*f.Evidence) {}
	return []recipe{
		{"binding-off", attest.BindingOff, binding(func(b *f.Binding) { b.Enforcement = f.Off })},
		{"another-tool", attest.ToolNotBound, edit("action", func(a *f.Action) { a.Tool = "constructor" })},
		{"another-profile", attest.ProfileNotAllowed, edit("agent", func(c *f.Certificate) { c.Profile = "reader" })},
		{"unqualified-actor", attest.NotQualified, binding(func(b *f.Binding) { b.Qualified = []string{"audited"} })},
		{"amount-at-the-bound", "", field("amount", "500.000")},
		{"amount-just-over", attest.OutsideMatch, field("amount", "500.0000000000000000001")},
		{"amount-negative", attest.OutsideMatch, field("amount", "-12.50")},
		{"amount-with-an-exponent", attest.OutsideMatch, field("amount", "1e2")},
		{"amount-with-a-line-feed", attest.OutsideMatch, field("amount", "12\n")},
		{"star-crosses-no-slash", attest.OutsideMatch, field("order", "eu/10/42")},
		{"two-stars-cross-a-slash", "", all(field("order", "eu/10/42"), rule(f.Rule{Pattern: "us/*|eu/**"}))},
		{"equals-has-no-wildcards", attest.OutsideMatch, rule(f.Rule{Equals: []string{"eu/*"}})},
		{"matched-field-absent", attest.OutsideMatch, binding(func(b *f.Binding) { b.Match["toString"] = f.Rule{Pattern: "**"} })},
		{"evidence", "", evidence("builder", asIs)},
		{"evidence-about-another-subject", attest.EvidenceMissing, evidence("builder", func(e *f.Evidence) { e.Subject = "eu/1" })},
		{"evidence-by-the-actor", attest.EvidenceMissing, evidence("agent", asIs)},
		{"evidence-under-another-name", attest.LinkMismatch, evidence("builder", func(e *f.Evidence) { e.Signer = "principal:other" })},
		{"evidence-by-a-revoked-key", attest.Revoked, all(evidence("builder", asIs), func(w *world) {
			w.before["claim"] = func() { w.revoke(f.PrincipalID("builder")) }
		})},
		{"shadow", attest.NotEnforced, binding(func(b *f.Binding) { b.Enforcement = f.Shadow })},
		{"shadow-waives-the-gate", attest.NotEnforced, all(approvers(), binding(func(b *f.Binding) { b.Enforcement = f.Shadow }),
			edit("grant", func(g *f.Grant) { g.Waived = string(attest.ApprovalMissing) }))},
		{"shadow-waives-nothing-else", attest.OutsideMatch, all(field("amount", "501"), binding(func(b *f.Binding) { b.Enforcement = f.Shadow }))},
		{"enforced-gate-waived", attest.ApprovalMissing, all(approvers(), edit("grant", func(g *f.Grant) { g.Waived = string(attest.ApprovalMissing) }))},
	}
}

func approvers(names ...string) func(*world) { return func(w *world) { w.approvers = names } }

func bob(change func(*f.Decision)) func(*world) { return edit("decision:bob", change) }

// standing makes bob's decision a standing one that has had so many effects.
func standing(count int64, change func(*f.Standing)) func(*world) {
	return func(w *world) {
		on(w, "binding", func(b *f.Binding) { b.Gate.Standing = true })
		on(w, "decision:bob", func(d *f.Decision) {
			d.Action, d.Standing = "", f.Standing{Actor: "agent", Profile: "clerk", Tool: "refund", MaxEffects: 3, Match: f.Match{"amount": {Max: "20"}}}
			change(&d.Standing)
		})
		on(w, "claim", func(c *f.Claim) { c.Budgets = append(c.Budgets, f.Budget{ID: w.id("decision:bob"), Count: count}) })
	}
}

func decisions() []recipe {
	asIs := func(*f.Standing) {}
	groups := func(alice, bob []string) func(*world) {
		return all(binding(func(b *f.Binding) { b.Gate.Groups = []string{"finance", "security"} }),
			edit("alice", func(c *f.Certificate) { c.Groups = alice }), edit("bob", func(c *f.Certificate) { c.Groups = bob }))
	}
	mode := func(mode string) func(*world) { return binding(func(b *f.Binding) { b.Gate.Mode = mode }) }
	robot := all(approvers("robot"), edit("robot", func(c *f.Certificate) { c.Human, c.Owners = false, []string{"*"} }))
	combined := binding(func(b *f.Binding) { b.Combination = []string{"inbox", "refunds"} })
	named := func(d *f.Decision) { d.Combination = []string{"inbox", "refunds"} }
	return []recipe{
		{"one-of-two", attest.ApprovalMissing, approvers("alice")},
		{"one-person-with-two-keys", attest.ApprovalMissing, approvers("alice", "alice#2")},
		{"one-key-under-two-names", attest.ApprovalMissing, func(w *world) { w.keys["bob"] = w.key("alice") }},
		{"one-key-under-two-schemes", attest.ApprovalMissing, func(w *world) { w.keys["bob"] = keytest.SSH(keytest.Ed25519("alice")) }},
		{"actor-acts-for-an-approver", attest.SelfApproval, edit("agent", func(c *f.Certificate) { c.ActsFor = []string{"bob"} })},
		{"actor-approves", attest.SelfApproval, approvers("alice", "agent#2")},
		{"approver-of-another-owner", attest.ApproverNotEligible, edit("bob", func(c *f.Certificate) { c.Owners = []string{"sales"} })},
		{"groups-seated-by-moving-one", "", groups([]string{"finance", "security"}, []string{"finance"})},
		{"both-from-one-group", attest.ApprovalMissing, groups([]string{"finance"}, []string{"finance"})},
		{"approver-in-no-group", attest.ApproverNotEligible, groups([]string{"finance", "security"}, nil)},
		{"decision-under-an-older-binding", attest.DecisionOldBinding, bob(func(d *f.Decision) { d.Binding = other })},
		{"decision-on-another-action", attest.DecisionMismatch, bob(func(d *f.Decision) { d.Action = other })},
		{"decision-for-other-work", attest.DecisionMismatch, bob(func(d *f.Decision) { d.Work = "other" })},
		{"refusal-cited", attest.ActionRefused, bob(func(d *f.Decision) { d.Verdict = f.Refuse })},
		{"hold-cited", attest.ActionRefused, bob(func(d *f.Decision) { d.Verdict = f.Hold })},
		{"decision-expired", attest.DecisionExpired, bob(func(d *f.Decision) { d.NotAfter = start + 40 })},
		{"decision-too-long", attest.DecisionTooLong, binding(func(b *f.Binding) { b.MaxDuration = day - 1 })},
		{"standing", "", standing(3, asIs)},
		{"standing-over-its-count", attest.BudgetExceeded, standing(4, asIs)},
		{"standing-uncharged", attest.BudgetExceeded, all(standing(1, asIs), edit("claim", func(c *f.Claim) { c.Budgets = c.Budgets[:1] }))},
		{"standing-for-another-actor", attest.DecisionMismatch, standing(1, func(s *f.Standing) { s.Actor = "other" })},
		{"standing-for-another-profile", attest.DecisionMismatch, standing(1, func(s *f.Standing) { s.Profile = "other" })},
		{"standing-outside-its-match", attest.DecisionMismatch, all(standing(1, asIs), field("amount", "21"))},
		{"standing-where-exact-is-needed", attest.DecisionMismatch, all(standing(1, asIs), binding(func(b *f.Binding) { b.Gate.Standing = false }))},
		{"doctrine", "", all(mode(f.ModeDoctrine), robot)},
		{"doctrine-then-people", "", mode(f.ModeDoctrineThenHuman)},
		{"people-where-doctrine-decides", attest.ApproverNotEligible, mode(f.ModeDoctrine)},
		{"escalated-to-a-person", "", all(mode(f.ModeDoctrine), approvers("alice"), edit("alice", func(c *f.Certificate) { c.Groups = []string{"leads"} }),
			binding(func(b *f.Binding) { b.Gate.Escalation, b.Gate.Threshold = "leads", 1 }))},
		{"machine-where-people-decide", attest.HumanRequired, robot},
		{"machine-beside-enough-people", attest.HumanRequired, all(robot, approvers("alice", "bob", "robot"))},
		{"machine-on-a-protected-tool", attest.HumanRequired, all(mode(f.ModeDoctrineThenHuman), robot, func(w *world) { w.tool(func(t *f.Tool) { t.Protected = true }) })},
		{"machine-breaks-glass", attest.HumanRequired, all(mode(f.ModeDoctrineThenHuman), robot, binding(func(b *f.Binding) { b.BreakGlass = true }))},
		{"machine-on-the-rule-of-two", attest.HumanRequired, all(mode(f.ModeDoctrineThenHuman), robot, combined, edit("decision:robot", named))},
		{"rule-of-two-named", "", all(combined, edit("decision:alice", named), bob(named))},
		{"rule-of-two-unnamed", attest.CombinationUnnamed, all(combined, edit("decision:alice", named))},
	}
}

func claims() []recipe {
	return []recipe{
		{"grant-for-another-gateway", attest.GrantAudience, edit("grant", func(g *f.Grant) { g.Gateway = "other" })},
		{"grant-too-long", attest.GrantWindow, edit("grant", func(g *f.Grant) { g.NotAfter++ })},
		{"grant-expired", attest.GrantWindow, edit("grant", func(g *f.Grant) { g.NotAfter = start + 40 })},
		{"claimed-by-the-probe", attest.GrantAudience, func(w *world) { on(w, "claim", func(c *f.Claim) { c.Claimant = w.id("probe") }) }},
		{"binding-over-its-budget", attest.BudgetExceeded, all(binding(func(b *f.Binding) { b.MaxEffects = 5 }), edit("claim", func(c *f.Claim) { c.Budgets[0].Count = 6 }))},
		{"nothing-charged", attest.BudgetExceeded, edit("claim", func(c *f.Claim) { c.Budgets[0].Count = 0 })},
		{"another-effect-key", attest.EffectKeyMismatch, edit("claim", func(c *f.Claim) { c.EffectKey = other })},
		{"effect-key-of-an-absent-field", attest.EffectKeyMismatch, all(edit("claim", func(c *f.Claim) { c.EffectKey = "" }),
			func(w *world) { w.tool(func(t *f.Tool) { t.EffectKey = []string{"invoice"} }) })},
		{"no-effect-key", attest.EffectKeyMismatch, edit("claim", func(c *f.Claim) { c.EffectKey = "" })},
	}
}

func says(dispatch, outcome string) func(*world) {
	return edit("manifest", func(m *f.Manifest) { m.Dispatch, m.Outcome = dispatch, outcome })
}

func unprobed(w *world) { w.unprobed = true }

func sealedBy(name string) func(*world) {
	return func(w *world) {
		w.before["manifest"] = func() { w.certify(name, f.RoleGateway) }
		w.signers["manifest"] = []attest.Signer{w.key(name)}
		on(w, "manifest", func(m *f.Manifest) { m.Signer = w.id(name) })
	}
}

func outcomes() []recipe {
	independence := func(level string) func(*world) {
		return edit("manifest", func(m *f.Manifest) { m.Independence = level })
	}
	operators := func(gateway, probe string) func(*world) {
		return all(edit("gateway", func(c *f.Certificate) { c.Operator = gateway }), edit("probe", func(c *f.Certificate) { c.Operator = probe }))
	}
	unseen := edit("observation", func(o *f.Observation) { o.Fields["amount"] = "12.5" })
	artifact := func(content string) func(*world) {
		id := f.Sum([]byte("release\n"))
		return all(field(f.ArtifactField, string(id)), edit("manifest", func(m *f.Manifest) { m.Artifact = id }), func(w *world) { w.artifact = content })
	}
	return []recipe{
		{"recovered-by-another-key", "", all(sealedBy("gateway#2"), says(f.DispatchUnknown, f.Confirmed))},
		{"failure-told-by-another-key", attest.NotClaimant, all(sealedBy("gateway#2"), says(f.NotSent, f.Failed))},
		{"sealed-by-another-gateway", attest.GrantAudience, sealedBy("other")},
		{"rejected", attest.OutcomeFailed, says(f.Rejected, f.Failed)},
		{"rejected-but-called-confirmed", attest.OutcomeMismatch, says(f.Rejected, f.Confirmed)},
		{"unobserved", attest.OutcomeUnobserved, unprobed},
		{"acknowledged-but-called-confirmed", attest.OutcomeMismatch, all(unprobed, says(f.Acknowledged, f.Confirmed))},
		{"unresolved", attest.OutcomeUnresolved, all(unseen, says(f.Acknowledged, f.Unresolved))},
		{"unseen-but-called-confirmed", attest.OutcomeMismatch, unseen},
		{"unresolved-then-superseded", "", func(w *world) {
			var final f.Manifest
			on(w, "manifest", func(m *f.Manifest) {
				final = *m
				m.Request, m.Observation, m.Outcome, m.Independence = "", "", f.Unresolved, f.Unobserved
			})
			w.before["head"] = func() { final.Supersedes = w.id("manifest"); w.seal("#2", &final) }
		}},
		{"another-probe-answers", attest.ProbeNotSeparate, edit("probe", func(c *f.Certificate) { c.Principal = "other" })},
		{"gateway-is-its-own-probe", attest.ProbeNotSeparate, all(edit("probe", func(c *f.Certificate) { c.Principal = "gateway" }),
			edit("request", func(r *f.ProbeRequest) { r.Probe = "gateway" }), func(w *world) { w.tool(func(t *f.Tool) { t.Probe = "gateway" }) })},
		{"request-from-before-the-claim", attest.ProbeWindow, edit("request", func(r *f.ProbeRequest) { r.NotBefore, r.NotAfter = start+39, start+99 })},
		{"observed-after-the-request", attest.ProbeWindow, edit("request", func(r *f.ProbeRequest) { r.NotBefore, r.NotAfter = start+40, start+50 })},
		{"observed-after-the-receipt", attest.ProbeWindow, edit("observation", func(o *f.Observation) { o.Time = start + 121 })},
		{"organizational", "", all(operators("Shop", "Bank"), independence(f.Organizational))},
		{"organizational-with-one-operator", attest.IndependenceMismatch, all(operators("Shop", "Shop"), independence(f.Organizational))},
		{"separation-that-only-the-gateway-declares", attest.IndependenceMismatch, all(independence(f.Network), edit("manifest", func(m *f.Manifest) { m.Separation = f.Network }))},
		{"artifact", "", artifact("release\n")},
		{"artifact-rebuilt", attest.ArtifactMismatch, artifact("rebuilt\n")},
		{"artifact-never-published", attest.ArtifactMismatch, func(w *world) { w.artifact = "release\n" }},
	}
}

func journals() []recipe {
	lacking := func(part string) func(*world) {
		return func(w *world) { w.then(func() { w.packet = without(w.packet, part) }) }
	}
	at := func(afterHead f.Time, allowStale bool) func(*world) {
		return func(w *world) { w.then(func() { w.at, w.allowStale = start+70+afterHead, allowStale }) }
	}
	revoking := func(w *world) { w.later(func() { w.revoke(other) }) }
	aYearOn := func(w *world) {
		w.now += 365 * day
		w.certify("journal#2", f.RoleRevocation)
		w.export("journal#2")
	}
	return []recipe{
		{"no-head", attest.JournalMissing, dropped("head")},
		{"head-by-a-stranger", attest.JournalMissing, signedBy("head", "stranger")},
		{"head-of-another-log", attest.JournalMissing, edit("head", func(h *f.Head) { h.Checkpoint.Origin = "other" })},
		{"head-outlasts-its-certificate", attest.JournalMissing, edit("head", func(h *f.Head) { h.NotAfter = start + 7*day + 1 })},
		{"head-from-a-later-release", attest.Unsupported, all(revoking, text("head#2", "head:v1", "head:v3"))},
		{"journal-file-without-its-head", attest.JournalMissing, func(w *world) {
			w.then(func() { w.export("journal"); w.journal = without(w.journal, w.line("head#2")) })
		}},
		{"entry-dropped", attest.JournalIncomplete, lacking(`"op":"binding"`)},
		{"entry-altered", attest.JournalIncomplete, eachLine(strings.NewReplacer(`"op":"binding"`, `"op":"retire"`).Replace)},
		{"revocation-cut-off", attest.JournalIncomplete, func(w *world) {
			w.then(func() {
				w.revokeFrom(w.id("bob"), 0)
				w.export("journal")
				w.journal = without(w.journal, `"op":"revoke"`)
			})
		}},
		{"entry-with-a-later-operation", attest.Unsupported, all(revoking, text("entry:revoke", `"op":"revoke"`, `"op":"suspend"`))},
		{"entry-with-an-unknown-member", attest.Unsupported, all(revoking, text("entry:revoke", `"id":`, `"delay":1,"id":`))},
		{"entry-with-its-cutoff-ahead", attest.StatementMalformed, func(w *world) { w.later(func() { w.revokeFrom(other, w.size+1) }) }},
		{"entries-out-of-order", attest.JournalForked, all(revoking, func(w *world) {
			w.rewrite["entry:revoke"] = func(line []byte) []byte {
				return []byte(strings.NewReplacer(`"cutoff":14,`, "", `"index":14`, `"index":2`).Replace(string(line)))
			}
		})},
		{"journal-that-begins-elsewhere", attest.JournalForked, text("entry:root", `"time":`, `"previous":"`+string(other)+`","time":`)},
		{"last-entries-out-of-order", attest.JournalForked, all(revoking, func(w *world) {
			w.before["head"] = func() { w.change(f.OpRetire, other, 0, "") }
			w.rewrite["entry:revoke"] = func(line []byte) []byte {
				return []byte(strings.NewReplacer(`"cutoff":15,`, "", `"index":15`, `"index":14`).Replace(string(line)))
			}
		})},
		{"two-journals", attest.JournalForked, func(w *world) {
			w.then(func() {
				w.aside(func() { w.revoke(w.id("bob")); w.export("journal"); w.packet = append(w.packet, w.journal...) })
				w.revoke(other)
				w.revoke(w.id("alice"))
				w.export("journal")
			})
		}},
		{"two-logs-of-one-size", attest.JournalForked, all(edit("head#2", func(h *f.Head) { h.Checkpoint.Hash[0]++ }), func(w *world) { w.later(func() {}) })},
		{"claim-saw-a-longer-journal", attest.JournalRolledBack, edit("claim", func(c *f.Claim) { c.Journal.Length++ })},
		{"claim-saw-another-journal", attest.JournalForked, edit("claim", func(c *f.Claim) { c.Journal.Hash = other })},
		{"claim-ignored-an-entry", attest.JournalForked, func(w *world) {
			var seen f.Tip
			w.before["claim"] = func() { seen = w.tip(); w.revoke(other) }
			on(w, "claim", func(c *f.Claim) { c.Journal = seen })
		}},
		{"no-proofs", attest.ProofMissing, lacking("proof:v1")},
		{"proof-altered", attest.ProofInvalid, eachLine(strings.NewReplacer(`"hashes":["`, `"hashes":["`+strings.Repeat("A", 43)+`=","`).Replace)},
		{"bad-proof-beside-a-good-one", "", func(w *world) {
			w.then(func() {
				w.packet = append([]string{`{"hashes":[],"index":12,"size":14,"type":"urn:countersign:proof:v1"}`}, w.packet...)
			})
		}},
		{"claim-backdated", attest.ProofInvalid, edit("claim", func(c *f.Claim) { c.Time-- })},
		{"receipt-backdated", attest.ProofInvalid, edit("receipt", func(r *f.Receipt) { r.Time-- })},
		{"head-expired-within-the-skew", "", at(day+59, false)},
		{"head-expired", attest.HeadStale, at(day+60, false)},
		{"head-expired-but-allowed", "", at(365*day, true)},
		{"head-from-the-future", attest.HeadStale, at(-61, true)},
		{"a-year-on-with-a-fresh-journal", "", func(w *world) { w.then(func() { aYearOn(w) }) }},
		{"a-year-on-without-fresh-proofs", attest.HeadStale, func(w *world) {
			w.then(func() { aYearOn(w); w.journal = without(w.journal, "proof:v1") })
		}},
		{"stale-and-forged", attest.ApprovalMissing, all(at(2*day, false), approvers("alice"))},
		{"stale-and-unconfirmed", attest.HeadStale, all(at(2*day, false), func(w *world) { w.unprobed = true })},
		{"state-extended", "", func(w *world) { w.later(func() { w.remember(1); w.revoke(other) }) }},
		{"state-saw-more", attest.JournalRolledBack, func(w *world) { w.then(func() { w.revoke(other); w.remember(1) }) }},
		{"state-saw-a-newer-root", attest.JournalRolledBack, func(w *world) { w.then(func() { w.remember(2) }) }},
		{"state-saw-another-journal", attest.JournalForked, func(w *world) {
			w.later(func() {
				w.aside(func() { w.revoke(w.id("bob")); w.remember(1) })
				w.revoke(other)
				w.revoke(w.id("alice"))
			})
		}},
		{"state-saw-another-log", attest.JournalForked, func(w *world) {
			w.later(func() {
				w.aside(func() { w.log(f.KindRecord, other); w.remember(1) })
				w.log(f.KindRecord, w.id("bob"))
			})
		}},
		{"state-overridden-by-a-newer-root", "", rotated(func(w *world) { w.revoke(other); w.remember(1) })},
	}
}

func revocations() []recipe {
	before := func(stage string, step func(*world)) func(*world) {
		return func(w *world) { w.before[stage] = func() { step(w) } }
	}
	later := func(step func(*world)) func(*world) { return func(w *world) { w.later(func() { step(w) }) } }
	revoke := func(name string) func(*world) { return func(w *world) { w.revoke(w.id(name)) } }
	restore := func(w *world) { w.epoch = w.change(f.OpRestore, "", 0, "") }
	return []recipe{
		{"key-revoked-before-the-claim", attest.Revoked, before("claim", func(w *world) { w.revoke(w.key("bob").KeyID()) })},
		{"principal-revoked-before-the-claim", attest.Revoked, before("claim", func(w *world) { w.revoke(f.PrincipalID("agent")) })},
		{"decision-revoked-before-the-claim", attest.Revoked, before("claim", revoke("decision:bob"))},
		{"grant-revoked-before-the-claim", attest.Revoked, before("claim", revoke("grant"))},
		{"binding-revoked-before-the-claim", attest.Revoked, before("claim", revoke("binding"))},
		{"approver-revoked-after-the-claim", "", before("manifest", revoke("bob"))},
		{"probe-revoked-before-the-receipt", attest.Revoked, before("manifest", revoke("probe"))},
		{"revoked-later", "", later(revoke("bob"))},
		{"revoked-since-the-claim", attest.Revoked, later(func(w *world) { w.revokeFrom(w.id("bob"), w.leaves[0]) })},
		{"revoked-since-just-after-the-claim", "", later(func(w *world) { w.revokeFrom(w.id("bob"), w.leaves[0]+1) })},
		{"revoked-for-all-time", attest.Revoked, later(func(w *world) { w.revoke(w.id("issuer")); w.revokeFrom(w.id("issuer"), 0) })},
		{"head-by-a-revoked-key", attest.HeadRevoked, before("head", revoke("journal"))},
		{"proofs-only-under-a-revoked-key", attest.HeadRevoked, func(w *world) {
			w.then(func() {
				w.certify("journal#2", f.RoleRevocation)
				w.revoke(w.id("journal"))
				w.export("journal#2")
				w.journal = without(w.journal, "proof:v1")
			})
		}},
		{"certificate-never-published", attest.NotPublished, func(w *world) { w.unlisted["bob"] = true }},
		{"certificate-published-after-the-claim", attest.NotPublished, all(func(w *world) { w.unlisted["bob"] = true }, later(func(w *world) {
			w.enter("late", f.KindCertificate, f.Entry{ID: w.id("bob"), Op: f.OpCertificate})
		}))},
		{"binding-replaced-before-the-claim", attest.BindingRetired, before("claim", func(w *world) { w.publish("binding#2", w.id("binding")) })},
		{"binding-retired-before-the-claim", attest.BindingRetired, before("claim", func(w *world) { w.change(f.OpRetire, w.id("binding"), 0, "") })},
		{"binding-replaced-later", "", later(func(w *world) { w.publish("binding#2", w.id("binding")) })},
		{"restored-before-the-action", "", before("action", restore)},
		{"restored-before-the-claim", attest.VoidedByRestore, before("claim", restore)},
		{"restored-later", "", later(restore)},
	}
}
