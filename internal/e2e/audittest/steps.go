package audittest

import (
	"cmp"
	"fmt"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
)

// The repository and the branch of every merge.
const (
	Repo = "git@git.example:shop/api.git"
	Base = "main"
)

// Commit returns the id of the nth commit of the branch.
func Commit(n int) string { return format.Sum(fmt.Append(nil, n)).Hex()[:40] }

// Publish publishes a binding for merges, after an edit that may be nil. It
// replaces the last one, unless the edit gives it another name.
func (f *Forge) Publish(edit func(*format.Binding)) {
	tool := git.Tool()
	tool.Gateway, tool.Probe, tool.Profiles, tool.Target.Kind = "gateway", "probe", []string{format.Default}, git.Kind
	b := &format.Binding{
		Name: "merge", Version: fmt.Sprint(f.tip.Length), Owner: format.Default, Enforcement: format.Enforced, Policy: f.Root, Root: f.Root,
		Attach: format.Attach{First: format.Default, Shape: format.DefaultShape, Stage: format.Default},
		Gate:   format.Gate{Mode: format.ModeHuman, Threshold: 1, Standing: true}, Tools: map[string]format.Tool{git.Kind: tool},
	}
	if edit != nil {
		edit(b)
	}
	if f.Binding != nil && body[*format.Binding](f.Binding).Name == b.Name {
		b.Replaces = f.Binding.ID()
	}
	f.Binding = f.Journal(f.Sign("root", b), format.Entry{Op: format.OpBinding, Target: b.Replaces})
	f.Counts[f.Binding.ID()] = f.Counts[b.Replaces]
}

func body[P format.Predicate](e *attest.Envelope) P { return format.PredicateOf(e).(P) }

// Propose signs the merge that makes the branch's nth commit.
func (f *Forge) Propose(n int, edits ...func(*format.Action)) *attest.Envelope {
	a := &format.Action{
		Tool: git.Kind, Work: format.Default, Arguments: format.Sum([]byte(format.Nonce())), Nonce: format.Nonce(), Time: f.Now, Epoch: f.Epoch, Signer: f.certs["agent"],
		Fields: map[string]string{
			"repo": Repo, "base": Base, "head": fmt.Sprint("topic-", n),
			"base_commit": Commit(n - 1), "head_commit": Commit(-n), "tree": Commit(-n - 1), "merge_commit": Commit(n),
		},
	}
	return f.Sign("agent", edited(a, edits))
}

func edited[T any](v *T, edits []func(*T)) *T {
	for _, edit := range edits {
		edit(v)
	}
	return v
}

// Decision signs a decision, and does not log it.
func (f *Forge) Decision(who string, d format.Decision) *attest.Envelope {
	d.Binding, d.Work, d.Visit, d.Epoch, d.Nonce, d.Signer = f.Binding.ID(), format.Default, f.Visit, f.Epoch, format.Nonce(), f.certs[who]
	d.NotBefore, d.NotAfter, d.Verdict = f.Now, f.Now.Add(24*time.Hour), cmp.Or(d.Verdict, format.Admit)
	return f.Sign(who, &d)
}

// Decide logs an exact decision.
func (f *Forge) Decide(who, verdict string, action *attest.Envelope) *attest.Envelope {
	return f.Log(f.Decision(who, format.Decision{Action: action.ID(), Verdict: verdict}))
}

// Standing logs a standing decision for so many effects.
func (f *Forge) Standing(who string, most int64) *attest.Envelope {
	return f.Log(f.Decision(who, format.Decision{Standing: format.Standing{Actor: "agent", Profile: format.Default, MaxEffects: most}}))
}

// Claim grants and claims an action on a decision, or on none if that is nil.
func (f *Forge) Claim(action, decision *attest.Envelope, edits ...func(*format.Claim)) *attest.Envelope {
	g := &format.Grant{
		Action: action.ID(), Binding: f.Binding.ID(), Gateway: "gateway",
		NotBefore: f.Now, NotAfter: f.Now.Add(format.MaxWindow), Nonce: format.Nonce(), Signer: f.certs["issuer"],
	}
	charged := []attest.ID{g.Binding}
	if decision == nil {
		g.Waived = string(attest.ApprovalMissing)
	} else if g.Decisions = []attest.ID{decision.ID()}; body[*format.Decision](decision).IsStanding() {
		charged = append(charged, decision.ID())
	}
	key, err := gate.EffectKey(git.Tool(), body[*format.Action](action))
	f.must(err)
	c := &format.Claim{
		Action: action.ID(), Grant: f.Sign("issuer", g).ID(), Claimant: f.certs["gateway"], EffectKey: key,
		Index: f.size, Time: f.Now, Journal: f.tip, Nonce: format.Nonce(), Signer: f.certs["attestor"],
	}
	for _, id := range charged {
		f.Counts[id]++
		c.Budgets = append(c.Budgets, format.Budget{ID: id, Count: f.Counts[id]})
	}
	return f.Log(f.Sign("attestor", edited(c, edits)))
}

// Seal logs a manifest that gives a claim an outcome.
func (f *Forge) Seal(claim *attest.Envelope, outcome string, edits ...func(*format.Manifest)) *attest.Envelope {
	c := body[*format.Claim](claim)
	g := body[*format.Grant](f.held[c.Grant])
	m := &format.Manifest{
		Action: c.Action, Binding: g.Binding, Claim: claim.ID(), Decisions: g.Decisions, Grant: c.Grant, Dispatch: format.DispatchUnknown, Outcome: outcome,
		Independence: format.Unobserved, Separation: format.Logical, Review: format.ReviewInternal, Signer: f.certs["gateway"],
	}
	switch outcome {
	case format.Failed:
		m.Dispatch = format.NotSent
	case format.Confirmed:
		m.Dispatch = format.Acknowledged
		f.Sees(body[*format.Action](f.held[c.Action]).Fields["merge_commit"])(m)
	}
	manifest := f.Sign("gateway", edited(m, edits))
	f.receipts[manifest.ID()] = f.Sign("attestor", &format.Receipt{Manifest: manifest.ID(), Index: f.size, Time: f.Now, Signer: f.certs["attestor"]}).ID()
	return f.Log(manifest)
}

// Sees returns the edit that gives a manifest the probe's sight of a commit.
func (f *Forge) Sees(merged string) func(*format.Manifest) {
	return func(m *format.Manifest) {
		m.Request = f.Sign("attestor", &format.ProbeRequest{
			Action: m.Action, Binding: m.Binding, Claim: m.Claim, Probe: "probe",
			NotBefore: f.Now, NotAfter: f.Now.Add(format.MaxWindow), Nonce: format.Nonce(), Signer: f.certs["attestor"],
		}).ID()
		m.Observation = f.Sign("probe", &format.Observation{
			Fields:  map[string]string{"merged": merged},
			Request: m.Request, Reply: m.Request, Separation: format.Logical, Time: f.Now, Signer: f.certs["probe"],
		}).ID()
		m.Independence = format.Logical
	}
}

// SignaturesPerMerge is how many statements [Forge.Merge] signs.
const SignaturesPerMerge = 8

// Merge takes the nth merge from proposal to receipt by the rules, and returns its action.
func (f *Forge) Merge(n int, edits ...func(*format.Action)) *attest.Envelope {
	action := f.Propose(n, edits...)
	f.Seal(f.Claim(action, f.Decide("alice", format.Admit, action)), format.Confirmed)
	return action
}

// Change signs a change as a principal or as "root", and does not log it.
func (f *Forge) Change(who string, c format.Change) *attest.Envelope {
	if c.Epoch, c.Nonce, c.Signer = f.Epoch, format.Nonce(), f.certs[who]; who == "root" {
		c.Root = f.Root
	}
	return f.Sign(who, &c)
}

// Revoke journals a revocation, from now on or for all time.
func (f *Forge) Revoke(who string, target attest.ID, all bool) {
	entry := format.Entry{Op: format.OpRevoke, Target: target, Reason: "compromised"}
	if !all {
		entry.Cutoff = f.size
	}
	f.Journal(f.Change(who, format.Change{Op: entry.Op, Target: target, Reason: entry.Reason, All: all}), entry)
}

// Restore journals a restore, which begins a new epoch.
func (f *Forge) Restore() {
	f.Epoch = f.Journal(f.Change("root", format.Change{Op: format.OpRestore, Target: f.tip.Hash}), format.Entry{Op: format.OpRestore}).ID()
}

// List logs a principal's history of the branch, from one commit on.
func (f *Forge) List(who string, since int, commits ...int) {
	h := &format.History{
		Repo: Repo, Base: Base, Since: Commit(since), Tip: Commit(since), Binding: f.Binding.ID(), Tool: git.Kind, Time: f.Now, Nonce: format.Nonce(), Signer: f.certs[who],
	}
	for _, n := range commits {
		h.Commits, h.Tip = append(h.Commits, Commit(n)), Commit(n)
	}
	f.Log(f.Sign(who, h))
}
