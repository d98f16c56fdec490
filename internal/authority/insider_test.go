package authority_test

import (
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/directory"
	"github.com/countersign/countersign/keys"
)

// An office has an approved refund. Its tests hold genuine keys and call the
// authority directly, to say what no command of ours would.
type office struct {
	*clitest.Home
	t      *testing.T
	opened *home.Home
	policy string

	action, decision, binding *attest.Envelope
}

func newOffice(t *testing.T) *office {
	t.Parallel()
	o := &office{Home: clitest.Init(t, "--approver", "alice"), t: t, policy: string(testenv.ReadFile(t, "../../examples/refund/policy.yaml"))}
	o.Must("key", "new", "rival", "--role", "actor")
	o.Publish(o.policy)
	id := o.Must("propose", "payments.refund", "--as", "agent", "--arg", "order=ord_1", "--arg", "amount=1", "--arg", "currency=EUR", "--arg", "note=")
	o.Must("approve", id, "--as", "alice", "--yes")
	o.Must("key", "new", "other-gateway", "--role", "gateway")
	o.opened = o.Open()
	granted := testenv.Must(o.as("gateway").Grant(t.Context(), attest.ID(id))).Statements
	o.action, o.decision, o.binding = only(granted, format.KindAction), only(granted, format.KindDecision), only(granted, format.KindBinding)
	return o
}

func only(set *attest.Set, kind format.Kind) *attest.Envelope {
	return set.Find(testenv.Must(signed.Only(set, kind)))
}

func (o *office) signer(name string) attest.Signer { return o.opened.Named(name) }

func (o *office) certificate(name string) attest.ID {
	return testenv.Must(o.opened.Identity(o.t.Context(), home.Who{Principal: name})).ID()
}

func (o *office) as(name string) api.Authority {
	return testenv.Must(o.opened.Authority(o.t.Context(), o.signer(name)))
}

// reword returns a statement like e, after an edit, under a signer's key.
func reword[T any, P interface {
	*T
	format.Predicate
}](o *office, signer string, e *attest.Envelope, edit func(P)) *attest.Envelope {
	p := *testenv.Must(format.Decode[T, P](e))
	edit(&p)
	return testenv.Must(signed.Sign(P(&p), o.signer(signer)))
}

func (o *office) submit(e *attest.Envelope) error {
	return o.as("alice").Submit(o.t.Context(), attest.NewSet(e))
}

func (o *office) claim(grant *attest.Envelope) (*gateway.Claimed, error) {
	return o.as("gateway").Claim(o.t.Context(), &gateway.ClaimRequest{Grant: attest.NewSet(grant), Nonce: format.Nonce()})
}

func (o *office) grant() *attest.Set {
	return testenv.Must(o.as("gateway").Grant(o.t.Context(), o.action.ID())).Statements
}

func (o *office) root() *attest.Envelope {
	return testenv.Must(o.as("alice").Journal(o.t.Context(), 0)).Find(attest.ID(o.Root))
}

// successor returns the next root after an edit, signed by the present one and by also.
func (o *office) successor(also string, edit func(*format.Root)) *attest.Envelope {
	head := testenv.Must(format.Decode[format.Head](only(testenv.Must(o.as("alice").Journal(o.t.Context(), 0)), format.KindHead)))
	return testenv.Must(reword(o, "root", o.root(), func(r *format.Root) {
		r.Previous, r.Version, r.Journal = attest.ID(o.Root), 2, head.Journal
		edit(r)
	}).Sign(o.signer(also)))
}

func (o *office) attest(name, digest string) error {
	statement := `{"_type":"` + format.StatementType + `","predicate":{},"predicateType":"https://example.com/x","subject":[{"digest":` + digest + `,"name":"x"}]}`
	original := testenv.Must(testenv.Must(attest.New([]byte(statement)).Sign(o.signer(name))).MarshalJSON())
	return second(o.as(name).Attest(o.t.Context(), &api.Attestation{Original: original}))
}

func second[T any](_ T, err error) error { return err }

func TestInsidersAreRefused(t *testing.T) {
	for _, c := range []struct {
		name   string
		reason attest.Reason
		says   string
		try    func(*office) error
	}{
		{"an approver asks for a grant", attest.Forbidden, "for the roles", func(o *office) error {
			return second(o.as("alice").Grant(o.t.Context(), o.action.ID()))
		}},
		{"an actor proposes another's action", attest.Forbidden, "proposes only", func(o *office) error {
			return second(o.as("rival").Propose(o.t.Context(), &api.Proposal{Action: attest.NewSet(o.action)}))
		}},
		{"an actor counts another's call", attest.Forbidden, "counts only", func(o *office) error {
			return second(o.as("rival").Count(o.t.Context(), o.action.ID()))
		}},
		{"an actor notes another's result", attest.Forbidden, "notes only", func(o *office) error {
			return o.as("rival").Note(o.t.Context(), &api.Note{Event: format.EventResult, Tool: "payments.refund", Action: o.action.ID()})
		}},
		{"the issuer cites a decision that is not in the log", attest.NotPublished, "alice", func(o *office) error {
			hidden := reword(o, "alice", o.decision, func(d *format.Decision) { d.Nonce = format.Nonce() })
			o.store(hidden)
			return second(o.claim(reword(o, "issuer", only(o.grant(), format.KindGrant), func(g *format.Grant) { g.Decisions = []attest.ID{hidden.ID()} })))
		}},
		{"a shadow grant outlives the arrival of an enforced binding", attest.BindingRetired, "no longer governs", func(o *office) error {
			shadow := reword(o, "root", o.binding, func(b *format.Binding) { b.Name, b.Enforcement = "lax", format.Shadow })
			if err := o.submit(shadow); err != nil {
				return err
			}
			return second(o.claim(reword(o, "issuer", only(o.grant(), format.KindGrant), func(g *format.Grant) {
				g.Binding, g.Decisions, g.Waived = shadow.ID(), nil, string(attest.ApprovalMissing)
			})))
		}},
		{"a gateway asks after another's claim", attest.GrantAudience, "another gateway", func(o *office) error {
			testenv.Must(o.claim(only(o.grant(), format.KindGrant)))
			return second(o.as("other-gateway").Inquire(o.t.Context(), o.action.ID()))
		}},
		{"a gateway seals a claim that is not in the log", attest.ProofInvalid, "not in the log", func(o *office) error {
			set := o.grant()
			claimed := testenv.Must(o.claim(only(set, format.KindGrant))).Claim
			hidden := reword(o, "attestor", only(claimed, format.KindClaim), func(c *format.Claim) { c.Nonce = format.Nonce() })
			o.store(hidden)
			if err := set.Merge(claimed, attest.NewSet(hidden), testenv.Must(o.as("gateway").Journal(o.t.Context(), 0))); err != nil {
				return err
			}
			c := testenv.Must(chain.OpenClaim(testenv.Must(keys.OpenRoots(attest.ID(o.Root), set)), set, hidden.ID()))
			m := c.NewManifest(c.Claimant.Certificate, format.Rejected, format.Logical)
			m.Signer = c.Claimant.ID()
			return o.as("gateway").Seal(o.t.Context(), attest.NewSet(testenv.Must(signed.Sign(m, o.signer("gateway")))))
		}},
		{"a decision is under a replaced binding", attest.DecisionOldBinding, "decide again", func(o *office) error {
			o.Publish(strings.Replace(o.policy, " version: 1", " version: 2", 1))
			return o.submit(reword(o, "alice", o.decision, func(d *format.Decision) { d.Nonce = format.Nonce() }))
		}},
		{"a standing decision is for work that is not open", attest.StageMismatch, "present stage", func(o *office) error {
			return o.submit(reword(o, "alice", o.decision, func(d *format.Decision) {
				d.Action, d.Work, d.Standing = "", "unopened", format.Standing{Actor: "agent", Profile: format.Default}
			}))
		}},
		{"a stop names a binding that is not in force", attest.BindingRetired, "make it again", func(o *office) error {
			stop := &format.Change{Op: format.OpStop, Target: o.action.ID(), Work: format.Default, Nonce: format.Nonce(), Signer: o.certificate("alice")}
			return o.submit(testenv.Must(signed.Sign(stop, o.signer("alice"))))
		}},
		{"the revocation authority retires a binding", attest.Forbidden, "only the root", func(o *office) error {
			retire := &format.Change{Op: format.OpRetire, Target: o.binding.ID(), Nonce: format.Nonce(), Signer: o.certificate("journal")}
			return o.submit(testenv.Must(signed.Sign(retire, o.signer("journal"))))
		}},
		{"an actor's key serves as a gateway's", attest.RoleMismatch, "needs a key with the role", func(o *office) error {
			_, _, err := directory.New(attest.ID(o.Root), o.as("agent"), o.Now).Identity(o.t.Context(), o.signer("agent"), format.RoleGateway)
			return err
		}},
		{"an approver brings evidence that no binding asks for", attest.SignerMismatch, "no binding in force asks", func(o *office) error {
			return o.attest("alice", `{"sha256":"`+o.action.ID().Hex()+`"}`)
		}},
		{"an actor attests under a weak digest", attest.StatementMalformed, "SHA-2", func(o *office) error {
			return o.attest("agent", `{"md5":"d41d8cd98f00b204e9800998ecf8427e"}`)
		}},
		{"a binding ignores its predecessor", attest.Conflict, "since this was drafted", func(o *office) error {
			return o.submit(reword(o, "root", o.binding, func(b *format.Binding) { b.Version = "2" }))
		}},
		{"an approver's key joins the root", attest.KeyReused, "already has the role", func(o *office) error {
			alice := testenv.Must(o.opened.Identity(o.t.Context(), home.Who{Principal: "alice"}))
			return o.submit(o.successor("alice", func(r *format.Root) { r.Keys = []format.Key{alice.Key} }))
		}},
		{"a root forks from an older version", attest.Conflict, "does not follow", func(o *office) error {
			fork := o.successor("root", func(*format.Root) {})
			o.Must("root", "rotate")
			return o.submit(fork)
		}},
		{"a ledger is opened under another pin", attest.RootMismatch, "another root", func(o *office) error {
			return second(o.pinned(o.Path("home/ledger.db"), o.action.ID()).Roster(o.t.Context()))
		}},
		{"an empty ledger begins with another root", attest.RootMismatch, "pinned root", func(o *office) error {
			if err := ledger.Create(o.t.Context(), ledger.Place{Address: o.Path("empty.db")}); err != nil {
				return err
			}
			return o.pinned(o.Path("empty.db"), o.action.ID()).Submit(o.t.Context(), attest.NewSet(o.root()))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := c.try(newOffice(t)); attest.ReasonOf(err) != c.reason || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v [%s], want %s and %q", err, attest.ReasonOf(err), c.reason, c.says)
			}
		})
	}
}

// A look at a branch that has not moved begins where it ends, so only its id
// tells a second copy from the next look.
func TestAHistoryIsTakenOnce(t *testing.T) {
	t.Parallel()
	o := &office{Home: clitest.Init(t, "--approver", "alice", "--repo", clitest.NewRepo(t).Dir), t: t}
	o.opened = o.Open()
	binding := only(testenv.Must(o.as("probe").Journal(t.Context(), 0)), format.KindBinding)
	tip := strings.Repeat("a", 40)
	look := func(since string) *attest.Set {
		return attest.NewSet(testenv.Must(signed.Sign(&format.History{
			Repo: "repo", Base: "main", Since: since, Tip: tip, Binding: binding.ID(), Tool: "git.merge",
			Time: format.At(o.Now()), Nonce: format.Nonce(), Signer: o.certificate("probe"),
		}, o.signer("probe"))))
	}
	testenv.Must(o.as("probe").Reconcile(t.Context(), look("")))
	quiet := look(tip)
	testenv.Must(o.as("probe").Reconcile(t.Context(), quiet))
	if _, err := o.as("probe").Reconcile(t.Context(), quiet); attest.ReasonOf(err) != attest.Conflict {
		t.Errorf("the second copy gave %v", err)
	}
}

func (o *office) ledger(path string) *ledger.Ledger {
	l := testenv.Must(ledger.Open(o.t.Context(), ledger.Place{Address: path}))
	o.t.Cleanup(func() { l.Close() })
	return l
}

// store puts a statement in the ledger with no leaf, as an advisor's decision is.
func (o *office) store(e *attest.Envelope) {
	if err := o.ledger(o.Path("home/ledger.db")).Update(o.t.Context(), o.Now, func(t *ledger.Tx) error {
		t.Put(e.ID(), testenv.Must(e.MarshalJSON()))
		return nil
	}); err != nil {
		o.t.Fatal(err)
	}
}

func (o *office) pinned(path string, pin attest.ID) api.Authority {
	return authority.New(authority.Config{Root: pin, Ledger: o.ledger(path), Keys: o.opened.Signers, Now: time.Now}).Local()
}
