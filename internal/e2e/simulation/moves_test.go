package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A move is one thing that someone does, or that befalls them.
type move struct {
	name   string
	weight int
	absent float64 // the share of histories that do without it
	do     func(*world)
}

var moves []move

// The table is filled here because its moves lead back to it.
func init() {
	moves = []move{
		{"attempt", 24, 0, (*world).attempt},
		{"run again", 14, 0, (*world).runAgain},
		{"recover", 10, 0, (*world).recoverOne},
		{"land late", 4, 0, (*world).landLate},
		{"deliver a stray", 16, 0, (*world).deliverStray},
		{"release", 10, 0.2, (*world).release},
		{"revoke", 3, 0.3, (*world).revoke},
		{"rename", 2, 0.5, (*world).rename},
		{"limit", 3, 0.6, (*world).setLimit},
		{"pause", 4, 0.6, (*world).pause},
		{"partition", 5, 0.3, (*world).partition},
		{"jump a clock", 4, 0.4, (*world).jumpClock},
		{"wait", 1, 0.5, (*world).wait},
		{"roll back", 4, 0.6, (*world).rollBack},
		{"restore", 2, 0.7, (*world).restore},
	}
}

// step makes one move.
func (w *world) step() {
	var deck []move
	for _, m := range moves {
		if !w.without[m.name] {
			deck = append(deck, slices.Repeat([]move{m}, m.weight)...)
		}
	}
	m := pick(w, deck)
	w.logf("move: %s", m.name)
	m.do(w)
}

// meanwhile may make a move in the middle of another.
func (w *world) meanwhile(chance float64) {
	if w.calm || w.nested || !w.chance(chance) {
		return
	}
	w.nested = true
	defer func() { w.nested = false }()
	w.logf("meanwhile {")
	w.step()
	w.logf("}")
}

func (w *world) sign(p format.Predicate, principal string) *attest.Envelope {
	return testenv.Must(signed.Sign(p, w.keys[principal]))
}

// people picks different approvers. Those who are revoked still try, most of all once a ledger has gone back.
func (w *world) people(n int) []string {
	all := slices.Clone(approvers)
	for _, r := range w.revocations {
		if w.chance(0.4) || w.book.logged[r] && w.chance(0.6) {
			all = slices.DeleteFunc(all, func(name string) bool { return name == r.approver })
		}
	}
	w.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:n]
}

// attempt proposes, approves and runs an action: for a new order, or an old one under a new id.
func (w *world) attempt() {
	a := &action{number: len(w.actions) + 1, order: fmt.Sprint("ord_", len(w.actions)+1), probed: w.chance(0.8), approvers: w.people(threshold)}
	if len(w.writes) > 0 && w.chance(0.6) {
		earlier := recent(w, w.writes)
		a.order, a.probed = earlier.order, earlier.probed
		w.fault("an effect is tried again under a new id")
	}
	if w.propose(a) {
		w.actions = append(w.actions, a)
		w.meanwhile(0.1)
		w.run(a)
	}
}

func (w *world) propose(a *action) bool {
	b, epoch, now := w.published.binding, w.published.epoch, format.At(w.now)
	arguments := format.Commit(fmt.Appendf(nil, `{"order":%q}`, a.order))
	proposed := w.sign(&format.Action{
		Tool: toolOf(b.Body, a.probed), Work: format.Default, Arguments: arguments.Commitment(), Fields: map[string]string{"order": a.order},
		Nonce: format.Nonce(), Epoch: epoch, Signer: w.cert["agent"], Time: now,
	}, "agent")
	a.id = proposed.ID()
	w.logf("%s is %s, for %s to approve", a, a.id.Short(), a.approvers)
	status, err := send(w, "people", "authority", "propose", func() (*api.Status, error) {
		return w.as("agent").Propose(w.ctx, &api.Proposal{Action: attest.NewSet(proposed), Arguments: arguments})
	})
	if err != nil {
		return false
	}
	approvals := new(attest.Set)
	for _, name := range a.approvers {
		approvals.Add(w.sign(&format.Decision{
			Action: a.id, Work: format.Default, Visit: status.Visit, Binding: b.ID(), Combination: b.Body.Combination, Verdict: format.Admit,
			NotBefore: now, NotAfter: now.Add(day), Epoch: epoch, Nonce: format.Nonce(), Signer: w.cert[name],
		}, name))
	}
	w.submit("approve", approvals, func() {})
	return true
}

func toolOf(b *format.Binding, probed bool) string {
	for name, tool := range b.Tools {
		if (tool.Probe != "") == probed {
			return name
		}
	}
	panic("the binding has lost a tool")
}

func (w *world) run(a *action) {
	s := pick(w, w.stations)
	w.logf("%s runs %s", s.name, a)
	w.atGateway(s, func(g *gateway.Gateway) {
		_, err := g.Run(context.WithValue(w.ctx, runKey{}, &run{action: a}), a.id)
		w.logf("%s ends: %v", a, err)
	})
}

func (w *world) runAgain() {
	if len(w.actions) > 0 {
		w.run(recent(w, w.actions))
	}
}

func (w *world) recoverOne() { w.recoverAt(pick(w, w.stations)) }

func (w *world) recoverAt(s *station) {
	w.atGateway(s, func(g *gateway.Gateway) {
		reports, err := g.Recover(w.ctx, 0)
		w.logf("%s recovers %d: %v", s.name, len(reports), err)
	})
}

func (w *world) landLate() {
	if len(w.shop.late) > 0 {
		w.land(w.shop.late[0])
		w.shop.late = w.shop.late[1:]
	}
}

func (w *world) deliverStray() {
	if len(w.strays) == 0 {
		return
	}
	i := w.random.IntN(len(w.strays))
	deliver := w.strays[i]
	w.strays = slices.Delete(w.strays, i, i+1)
	w.fault(doubledLate)
	deliver()
}

// release has people, sometimes too few, say that a write will never land. They may be wrong.
func (w *world) release() {
	all := slices.DeleteFunc(slices.Clone(w.writes), func(wr *write) bool {
		outcome := w.book.outcome(wr)
		return !w.book.logged[wr] || outcome == format.Failed || outcome == format.Confirmed && w.chance(0.7)
	})
	if len(all) == 0 {
		return
	}
	wr := recent(w, all)
	w.fault("people release a write")
	for _, name := range w.people(pick(w, []int{1, threshold, threshold, threshold})) {
		change := &format.Change{Op: format.OpRelease, Target: wr.id, Reason: "it will never land", Epoch: w.published.epoch, Nonce: format.Nonce(), Signer: w.cert[name]}
		w.submit(fmt.Sprint(name, " releases ", wr), attest.NewSet(w.sign(change, name)), func() {
			// The release names an action, which a ledger that went back may have claimed anew.
			for _, claimed := range w.writesOf(wr.order) {
				if claimed.action == wr.action && w.book.logged[claimed] {
					claimed.noteRelease(name)
				}
			}
		})
	}
	w.recoverOne()
}

func (w *world) revoke() {
	r := new(revocation)
	var target attest.ID
	switch spare := approvers[threshold:]; {
	case len(w.actions) > 0 && w.chance(0.3):
		r.action = recent(w, w.actions)
		target = r.action.id
	default:
		r.approver = pick(w, spare)
		target = format.PrincipalID(r.approver)
	}
	if slices.ContainsFunc(w.revocations, func(other *revocation) bool { return *other == *r }) {
		return
	}
	w.revocations = append(w.revocations, r)
	w.fault("an approver or an action is revoked")
	change := &format.Change{Op: format.OpRevoke, Target: target, Reason: "compromised", Epoch: w.published.epoch, Nonce: format.Nonce(), Signer: w.cert["journal"]}
	w.submit(fmt.Sprint("revoke ", r), attest.NewSet(w.sign(change, "journal")), func() {
		w.book.logged[r] = true
		if journal, err := w.authority.Local().Vouch(w.ctx, nil); err == nil {
			w.kept = append(w.kept, evidence{journal, w.book.logged.journal()})
		}
	})
}

// rename publishes the binding with a new name for one tool, and may not say what the old one was.
func (w *world) rename() {
	if w.skew["authority"] != 0 {
		return // the root signs nothing under a clock that it can see is wrong
	}
	b := *w.published.binding.Body
	b.Tools = maps.Clone(b.Tools)
	old := toolOf(&b, w.chance(0.8))
	tool := b.Tools[old]
	if tool.Formerly = nil; w.chance(0.5) {
		tool.Formerly = []string{old}
	}
	delete(b.Tools, old)
	b.Tools[fmt.Sprint("tool_", len(w.events))] = tool
	c := w.ceremony()
	check(c.Publish([]*format.Binding{&b}, nil, "root"))
	w.fault("a tool is renamed")
	w.logf("rename %s: %v", old, w.authority.Local().Submit(w.ctx, w.signedByRoot(c)))
	w.reread()
}

func (w *world) partition() {
	g := pick(w, w.stations).name
	w.fault("a link is partitioned")
	w.cut[pick(w, [][2]string{{g, "authority"}, {g, "probe"}, {"probe", "authority"}, {"probe", "target"}})] = true
}

func (w *world) jumpClock() {
	party := pick(w, []string{"authority", "authority", "probe", pick(w, w.stations).name})
	w.skew[party] = pick(w, []time.Duration{-3 * day, -time.Hour, -time.Minute, time.Minute, time.Hour, 3 * day, 400 * day})
	w.fault("a clock jumps")
	w.logf("the clock of %s is out by %v", party, w.skew[party])
}

func (w *world) wait() { w.now = w.now.Add(pick(w, []time.Duration{10 * time.Minute, 25 * time.Hour})) }

// mend ends partitions and sets clocks right. If the log has a later time,
// the root sets that back, or everyone waits for it.
func (w *world) mend() {
	if len(w.cut)+len(w.skew) == 0 {
		return
	}
	w.logf("mend")
	clear(w.cut)
	clear(w.skew)
	if c := w.ceremony(); !w.wentBack && w.chance(0.5) && c.SetClock(format.At(w.now)) == nil {
		w.logf("the root sets the log's clock back")
		w.enact(c)
	}
	w.now = testenv.Must(w.authority.Local().Roster(w.ctx)).Time.Std()
}
