// Package conformance generates the cases in testdata/conformance, and holds
// every verifier to them and to each other.
package conformance

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

const (
	hour   = 3600
	day    = 24 * hour
	origin = "countersign/conformance"
)

var start = format.At(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC))

// A world is a deployment that holds every key and will sign anything. Left
// alone it makes a valid packet, and a case makes it go wrong in one way. It
// uses none of the rules that the cases test.
type world struct {
	keys      map[string]keytest.Signer // by the name of the certificate
	rootKeys  []attest.Signer
	approvers []string
	witnesses []string
	unprobed  bool
	version2  map[format.Kind]bool // the other kinds are written in version 1

	small     bool     // a packet has excerpts in place of the journal
	uncovered []string // and they leave out these statements
	witnessed *witnessing

	edits    map[string][]func(format.Predicate) // by the name of the statement
	rewrite  map[string]func([]byte) []byte      // of a payload or an entry, before it is signed or hashed
	signers  map[string][]attest.Signer
	before   map[string]func()
	unlisted map[string]bool // never enters the journal

	now     format.Time
	root    attest.ID // the newest
	epoch   attest.ID
	named   map[string]*attest.Envelope
	order   []string
	hashes  []tlog.Hash
	size    int64
	entries []journal.Traced
	leaves  []int64 // that need proofs

	// What the verifier is given.
	packet, journal []string
	state, artifact string
	policy          string
	pin             attest.ID
	at              format.Time
	allowStale      bool
}

func newWorld() *world {
	return &world{
		keys: map[string]keytest.Signer{}, approvers: []string{"alice", "bob"}, now: start,
		version2: map[format.Kind]bool{},
		edits:    map[string][]func(format.Predicate){}, rewrite: map[string]func([]byte) []byte{}, signers: map[string][]attest.Signer{},
		before: map[string]func(){}, unlisted: map[string]bool{}, named: map[string]*attest.Envelope{},
	}
}

// on changes a statement before it is signed.
func on[T any](w *world, name string, edit func(*T)) {
	w.edits[name] = append(w.edits[name], func(p format.Predicate) { edit(any(p).(*T)) })
}

// replace changes a payload's text before it is signed.
func (w *world) replace(name, old, with string) {
	w.rewrite[name] = func(data []byte) []byte {
		if !bytes.Contains(data, []byte(old)) {
			panic(name + " lacks " + old)
		}
		return bytes.Replace(data, []byte(old), []byte(with), 1)
	}
}

func (w *world) key(name string) keytest.Signer {
	if _, ok := w.keys[name]; !ok {
		w.keys[name] = keytest.New(format.SchemeEd25519, name)
	}
	return w.keys[name]
}

func (w *world) id(name string) attest.ID { return w.named[name].ID() }

func get[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) sign(name string, p format.Predicate, signers ...attest.Signer) attest.ID {
	for _, edit := range w.edits[name] {
		edit(p)
	}
	e := get(signed.Draft(p))
	if kind := p.Kind(); !w.version2[kind] {
		e = attest.New(bytes.Replace(format.Bytes(e), []byte(kind.Type()), []byte(kind.TypeAt(1)), 1))
	}
	if rewrite := w.rewrite[name]; rewrite != nil {
		e = attest.New(rewrite(format.Bytes(e)))
	}
	if others, ok := w.signers[name]; ok {
		signers = others
	}
	for _, s := range signers {
		e = get(e.Sign(s))
	}
	w.named[name], w.order = e, append(w.order, name)
	return e.ID()
}

func (w *world) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, w.hashes[i])
	}
	return hashes, nil
}

func (w *world) log(kind format.Kind, id attest.ID) int64 {
	w.hashes = append(w.hashes, get(tlog.StoredHashesForRecordHash(w.size, format.Leaf{ID: id, Kind: kind, Time: w.now}.Hash(), w))...)
	w.size++
	return w.size - 1
}

func (w *world) tip() (tip format.Tip) {
	if n := len(w.entries); n > 0 {
		tip = format.Tip{Hash: format.Sum(w.entries[n-1].Line), Length: int64(n)}
	}
	return tip
}

// enter adds the entry for a statement; "entry:NAME" names it to rewrite.
func (w *world) enter(name string, kind format.Kind, e format.Entry) {
	if w.unlisted[name] {
		return
	}
	e.Previous, e.Time, e.Type, e.Index = w.tip().Hash, w.now, format.KindEntry.Type(), w.log(kind, e.ID)
	line := get(format.Marshal(e))
	if rewrite := w.rewrite["entry:"+name]; rewrite != nil {
		line = rewrite(line)
	}
	w.entries = append(w.entries, journal.Traced{Entry: &e, Line: line})
}

func (w *world) change(op string, target attest.ID, cutoff int64, reason string) attest.ID {
	id := format.Sum([]byte(op + string(target) + w.tip().Hash.Hex()))
	w.enter(op, format.KindChange, format.Entry{ID: id, Op: op, Target: target, Cutoff: cutoff, Reason: reason})
	return id
}

func (w *world) revoke(target attest.ID) { w.revokeFrom(target, w.size) }
func (w *world) revokeFrom(target attest.ID, from int64) {
	w.change(format.OpRevoke, target, from, "compromised")
}

// newRoot publishes the next version of the root, whose keys have these names.
func (w *world) newRoot(name string, keys ...string) {
	r := &format.Root{Origin: origin, Threshold: int64(len(keys)), Version: 1, MaxLife: map[format.Role]int64{}}
	if w.root != "" {
		r.Version, r.Previous, r.Journal = 2, w.root, w.tip()
	}
	for _, role := range format.Roles {
		if role != format.RoleAssessor {
			r.MaxLife[role] = 90 * day
		}
	}
	var own []attest.Signer
	for _, key := range keys {
		r.Keys, own = append(r.Keys, w.key(key).Key), append(own, w.key(key))
	}
	w.root = w.sign(name, r, slices.Concat(w.rootKeys, own)...)
	w.rootKeys = own
	w.enter(name, format.KindRoot, format.Entry{ID: w.root, Op: format.OpRoot})
}

// certify publishes a certificate, for the principal before any "#" in its name.
func (w *world) certify(name string, role format.Role) {
	principal, _, _ := strings.Cut(name, "#")
	c := &format.Certificate{Key: w.key(name).Key, Principal: principal, Role: role, Root: w.root, NotBefore: w.now, NotAfter: w.now + 7*day}
	switch role {
	case format.RoleApprover:
		c.Human, c.Owners = true, []string{"payments"}
	case format.RoleActor:
		c.Profile = "clerk"
	}
	w.enter(name, format.KindCertificate, format.Entry{ID: w.sign(name, c, w.rootKeys...), Op: format.OpCertificate})
}

func (w *world) publish(name string, replaces attest.ID) {
	b := &format.Binding{
		Name: "refunds", Version: name, Owner: "payments", Root: w.root, Policy: format.Sum([]byte("policy")), Replaces: replaces,
		Attach: format.Attach{Shape: format.DefaultShape, Stage: format.Default, First: format.Default}, Enforcement: format.Enforced,
		Gate:  format.Gate{Mode: format.ModeHuman, Threshold: 2},
		Match: format.Match{"amount": {Min: "0.01", Max: "500"}, "order": {Pattern: "eu/*"}},
	}
	tool := format.Tool{Class: format.ClassIrreversible, Gateway: "gateway", Profiles: []string{"clerk"}, EffectKey: []string{"order"}}
	if !w.unprobed {
		tool.Probe, tool.Expect = "probe", map[string]format.Expectation{"amount": {Field: "amount"}, "status": {Literal: "paid"}}
	}
	b.Tools = map[string]format.Tool{"refund": tool}
	w.enter(name, format.KindBinding, format.Entry{ID: w.sign(name, b, w.rootKeys...), Op: format.OpBinding, Target: replaces})
}

// tool changes the binding's one tool.
func (w *world) tool(edit func(*format.Tool)) {
	on(w, "binding", func(b *format.Binding) {
		t := b.Tools["refund"]
		edit(&t)
		b.Tools["refund"] = t
	})
}

// stage moves the clock on, and lets a case step in.
func (w *world) stage(name string) {
	w.now += 10
	if step := w.before[name]; step != nil {
		step()
	}
}

func (w *world) build() *world {
	w.found()
	grant, action := w.authorize()
	w.account(grant, action)
	w.stage("head")
	w.commit()
	w.head("head", "journal")
	w.packet, w.pin, w.at = w.lines(w.order...), w.id("root"), w.now+hour
	w.stage("verify")
	return w
}

func (w *world) found() {
	w.newRoot("root", "root")
	for _, c := range []struct {
		names []string
		role  format.Role
	}{
		{append([]string{"agent"}, w.witnesses...), format.RoleActor}, {w.approvers, format.RoleApprover},
		{[]string{"issuer"}, format.RoleIssuer}, {[]string{"attestor"}, format.RoleAttestor}, {[]string{"gateway"}, format.RoleGateway},
		{[]string{"probe"}, format.RoleProbe}, {[]string{"journal"}, format.RoleRevocation},
	} {
		for _, name := range c.names {
			w.certify(name, c.role)
		}
	}
	w.publish("binding", "")
}

func (w *world) authorize() (*format.Grant, *format.Action) {
	w.stage("action")
	a := &format.Action{
		Tool: "refund", Work: format.Default, Fields: map[string]string{"amount": "12.50", "order": "eu/1042"},
		Arguments: format.Sum([]byte("arguments")), Nonce: "a", Time: w.now, Epoch: w.epoch, Signer: w.id("agent"),
	}
	g := &format.Grant{Action: w.sign("action", a, w.key("agent")), Binding: w.id("binding"), Gateway: "gateway", Nonce: "g", Signer: w.id("issuer")}
	w.stage("decisions")
	for _, name := range w.approvers {
		id := w.sign("decision:"+name, &format.Decision{
			Verdict: format.Admit, Action: g.Action, Binding: g.Binding, Work: format.Default,
			NotBefore: w.now, NotAfter: w.now + day, Nonce: "d", Epoch: w.epoch, Signer: w.id(name),
		}, w.key(name))
		w.log(format.KindDecision, id)
		g.Decisions = append(g.Decisions, id)
	}
	w.stage("grant")
	g.NotBefore, g.NotAfter = w.now, w.now+300
	w.sign("grant", g, w.key("issuer"))
	return g, a
}

func (w *world) account(g *format.Grant, a *format.Action) {
	w.stage("claim")
	claim := w.sign("claim", &format.Claim{
		Action: g.Action, Grant: w.id("grant"), Claimant: w.id("gateway"), Nonce: "c", Budgets: []format.Budget{{ID: g.Binding, Count: 1}},
		EffectKey: format.Sum([]byte(`["refund","` + a.Fields["order"] + `"]`)), Index: w.size, Time: w.now, Journal: w.tip(), Signer: w.id("attestor"),
	}, w.key("attestor"))
	w.leaves = append(w.leaves, w.log(format.KindClaim, claim))

	m := &format.Manifest{
		Action: g.Action, Binding: g.Binding, Grant: w.id("grant"), Claim: claim, Decisions: g.Decisions, Signer: w.id("gateway"),
		Dispatch: format.Acknowledged, Outcome: format.Unobserved, Independence: format.Unobserved, Separation: format.Process, Review: format.ReviewInternal,
	}
	if w.stage("request"); !w.unprobed {
		m.Request = w.sign("request", &format.ProbeRequest{
			Action: g.Action, Binding: g.Binding, Claim: claim, Probe: "probe", Nonce: "r", NotBefore: w.now, NotAfter: w.now + 300, Signer: w.id("attestor"),
		}, w.key("attestor"))
		m.Observation = w.sign("observation", &format.Observation{
			Request: m.Request, Fields: map[string]string{"amount": a.Fields["amount"], "status": "paid"}, Reply: format.Sum([]byte("reply")),
			Separation: format.Process, Time: w.now, Signer: w.id("probe"),
		}, w.key("probe"))
		m.Outcome, m.Independence = format.Confirmed, format.Process
	}
	w.stage("manifest")
	w.seal("", m)
}

// seal logs a manifest and signs its receipt, under names with a suffix.
func (w *world) seal(suffix string, m *format.Manifest) {
	id := w.sign("manifest"+suffix, m, w.key("gateway"))
	index := w.log(format.KindManifest, id)
	w.leaves = append(w.leaves, index)
	w.sign("receipt"+suffix, &format.Receipt{Manifest: id, Index: index, Time: w.now, Signer: w.id("attestor")}, w.key("attestor"))
}

func (w *world) head(name, key string) {
	h := &format.Head{Checkpoint: w.checkpoint(), Journal: w.tip(), Time: w.now, NotAfter: w.now + day, Signer: w.id(key)}
	if w.small {
		h.State, h.Trail = w.tree().Hash(), w.trail()
	}
	w.sign(name, h, w.key(key))
}

func (w *world) checkpoint() format.Checkpoint {
	return format.Checkpoint{Origin: origin, Size: w.size, Hash: get(tlog.TreeHash(w.size, w))}
}

// lines returns statements, the journal or their excerpts of it, and proofs under the present tree.
func (w *world) lines(names ...string) (lines []string) {
	for _, name := range names {
		lines = append(lines, w.line(name))
	}
	lines = append(lines, w.journalLines(names)...)
	for _, index := range w.leaves {
		proof := format.Proof{Hashes: get(tlog.ProveRecord(w.size, index, w)), Index: index, Size: w.size, Type: format.KindProof.Type()}
		lines = append(lines, string(get(format.Marshal(proof))))
	}
	return lines
}

func (w *world) line(name string) string { return string(get(w.named[name].MarshalJSON())) }

// then lets a case go on once the packet is made.
func (w *world) then(step func()) { w.before["verify"] = step }

// export gives the verifier a journal file, under a new head by this key.
func (w *world) export(key string, more ...string) {
	w.head("head#2", key)
	small := w.small
	w.small = false
	w.journal, w.at, w.small = w.lines(append(more, "root", key, "head#2")...), w.now+hour, small
}

// later is a case in which something enters the journal after the packet was made.
func (w *world) later(step func()) {
	w.then(func() {
		step()
		w.export("journal")
	})
}

func without(lines []string, part string) []string {
	kept := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, part) })
	if len(kept) == len(lines) {
		panic("no line has " + part)
	}
	return kept
}

// remember gives the verifier a state with one mark.
func (w *world) remember(rootVersion int) {
	w.state = string(get(format.Marshal(map[string]any{
		"version": 1, "heads": []any{map[string]any{"checkpoint": w.checkpoint(), "journal": w.tip(), "rootVersion": rootVersion}},
	})))
}

// aside runs steps in a history that is then forgotten.
func (w *world) aside(steps func()) {
	hashes, size, entries := slices.Clone(w.hashes), w.size, slices.Clone(w.entries)
	steps()
	w.hashes, w.size, w.entries = hashes, size, entries
}
