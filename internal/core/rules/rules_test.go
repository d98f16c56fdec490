package rules

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// statement returns a new one that is taken as authentic, as every event's are.
func statement[T any](body T, by *format.Certificate) *signed.Statement[T] {
	return &signed.Statement[T]{Envelope: attest.New([]byte(format.Nonce())), Body: &body, By: &signed.Certificate{Certificate: by}}
}

func approver(name string) *format.Certificate {
	return &format.Certificate{Role: format.RoleApprover, Principal: name, Human: true, Owners: []string{"shop"}}
}

// An event is the part of a step that reads and writes the state alone. The
// rest takes signatures, so the authority's and the audit's insiders test it.
type event func() error

// A world has one actor, and a work item "w" whose stage "a" has a binding.
type world struct {
	Map
	actor   *format.Certificate
	binding *signed.Binding
}

func newWorld(t rapid.TB, maxEffects int64) *world {
	fields := map[string]format.Field{"order": {}}
	w := &world{Map: Map{}, binding: statement(format.Binding{
		Name: "b", Owner: "shop", Enforcement: format.Enforced, MaxEffects: maxEffects, Attach: format.Attach{Shape: "s@1", First: "a", Stage: "a"},
		Tools: map[string]format.Tool{"pay": {EffectKey: []string{"order"}, Fields: fields}, "read": {Fields: fields}, "ping": {}},
	}, nil)}
	w.must(t, w.certify("clerk"), "")
	w.must(t, w.change(format.Change{Op: format.OpOpen}), "")
	return w
}

// log returns the world as a log with no leaves, and so no decision on an action.
func (w *world) log() Log { return Log{Store: leafless{Map: w.Map}, Trust: NewTrust()} }

type leafless struct {
	Map
	unused
}

type unused struct{ Store }

func (w *world) must(t rapid.TB, e event, want attest.Reason) {
	t.Helper()
	if err := w.step(t, e); attest.ReasonOf(err) != want {
		t.Fatalf("got %v, want %q", err, want)
	}
}

// step also checks that an event which is not allowed changes nothing.
func (w *world) step(t rapid.TB, e event) error {
	t.Helper()
	before := maps.Clone(w.Map)
	err := e()
	if err != nil && !maps.Equal(before, w.Map) {
		t.Fatalf("it failed with %v, and changed the state", err)
	}
	return err
}

func (w *world) certify(profile string) event {
	w.actor = &format.Certificate{Principal: "agent", Profile: profile}
	return func() error { noteProfile(w, w.actor); return nil }
}

func (w *world) change(c format.Change) event {
	c.Work = "w"
	return func() error { return changeWork(w, statement(c, approver("alice")), w.binding.Body) }
}

func (w *world) action(tool, order string) *signed.Action {
	a := format.Action{Tool: tool, Work: "w"}
	if tool != "ping" {
		a.Fields = map[string]string{"order": order}
	}
	return statement(a, w.actor)
}

func (w *world) decision(d format.Decision) (*signed.Decision, event) {
	d.Work, d.Visit = "w", WorkOf(w, "w").Visit
	decision := statement(d, approver("alice"))
	return decision, func() error { return noteDecision(w, decision) }
}

func (w *world) chain(a *signed.Action, decisions ...*signed.Decision) *chain.Chain {
	return &chain.Chain{Action: a, Binding: w.binding, Tool: w.binding.Body.Tools[a.Body.Tool], Decisions: decisions}
}

func (w *world) spend(c *chain.Chain) event {
	return func() error {
		err := Spendable(w.log(), c, 0)
		if err == nil {
			charge(w, c, 0)
		}
		return err
	}
}

func (w *world) advance(from, to string) event {
	b := statement(format.Binding{Name: from + to, Attach: format.Attach{Shape: "s@1", Stage: from}}, nil)
	a := statement(format.Action{Tool: format.AdvanceTool, Work: "w", Fields: map[string]string{"from": from, "to": to}}, w.actor)
	return w.spend(&chain.Chain{Action: a, Binding: b})
}

func (w *world) seal(action *signed.Action, dispatch, outcome string, supersedes attest.ID) event {
	c := w.chain(action)
	c.Manifest = statement(format.Manifest{Action: action.ID(), Dispatch: dispatch, Outcome: outcome, Supersedes: supersedes}, nil)
	return func() error {
		a := ActionOf(w, action.ID())
		if err := a.mayTake(c.Manifest.Body); err != nil {
			return err
		}
		a.noteOutcome(w, c)
		a.save(w)
		return nil
	}
}

// A model keeps, in the plainest way, what decides whether a call is allowed.
type model struct {
	*world
	actions  []*signed.Action
	standing []*signed.Decision

	stage          string
	stopped        bool
	effects        int
	left           map[*signed.Decision]int // of those that have not ended
	done, unsealed map[*signed.Action]bool  // spent or refused; spent and not yet sealed
	holders        map[string]*signed.Action
}

func (m *model) expect(t *rapid.T, e event, allowed bool) bool {
	t.Helper()
	if err := m.step(t, e); (err == nil) != allowed {
		t.Fatalf("got %v, and the model says allowed is %t", err, allowed)
	}
	return allowed
}

func (m *model) pick(t *rapid.T) *signed.Action {
	if i := rapid.IntRange(-len(m.actions)-1, len(m.actions)-1).Draw(t, "action"); i >= 0 {
		return m.actions[i]
	}
	m.actions = append(m.actions, m.action("pay", fmt.Sprint(rapid.IntRange(0, 4).Draw(t, "order"))))
	return m.actions[len(m.actions)-1]
}

const budget = 5

func (m *model) call(t *rapid.T) {
	a := m.pick(t)
	order := a.Body.Fields["order"]
	allowed := !m.stopped && m.stage == "a" && !m.done[a] && m.holders[order] == nil && m.effects < budget && a.By.Profile == m.actor.Profile
	var cited []*signed.Decision
	if n := len(m.standing); n > 0 && rapid.Bool().Draw(t, "standing") {
		cited = append(cited, m.standing[n-1-rapid.IntRange(0, n-1).Draw(t, "which")])
		allowed = allowed && m.left[cited[0]] > 0
	}
	if m.expect(t, m.spend(m.chain(a, cited...)), allowed) {
		m.effects, m.done[a], m.unsealed[a], m.holders[order] = m.effects+1, true, true, a
		for _, d := range cited {
			m.left[d]--
		}
	}
}

func (m *model) decide(t *rapid.T) {
	if rapid.Bool().Draw(t, "refuse") {
		a := m.pick(t)
		if _, e := m.decision(format.Decision{Action: a.ID(), Verdict: format.Refuse}); m.expect(t, e, !m.stopped && !m.done[a]) {
			m.done[a] = true
		}
		return
	}
	d, e := m.decision(format.Decision{Verdict: format.Admit, Standing: format.Standing{Actor: "agent", MaxEffects: 2}})
	if m.expect(t, e, !m.stopped) {
		m.standing, m.left[d] = append(m.standing, d), 2
	}
}

func (m *model) settle(t *rapid.T) {
	a := m.pick(t)
	outcome := rapid.SampledFrom([]string{format.Failed, format.Confirmed}).Draw(t, "outcome")
	if m.expect(t, m.seal(a, format.Acknowledged, outcome, ""), m.unsealed[a]) {
		if m.unsealed[a] = false; outcome == format.Failed {
			delete(m.holders, a.Body.Fields["order"])
		}
	}
}

// upset does one of the things that end every standing decision, and often undoes it.
func (m *model) upset(t *rapid.T) {
	kind := rapid.IntRange(0, 2).Draw(t, "kind")
	for range rapid.SampledFrom([]int{2, 2, 2, 1}).Draw(t, "times") {
		switch other := map[string]string{"a": "b", "b": "a", "clerk": "guest", "guest": "clerk"}; {
		case m.stopped:
			m.expect(t, m.advance(m.stage, other[m.stage]), false)
			m.stopped = !m.expect(t, m.change(format.Change{Op: format.OpOpen}), true)
		case kind == 0:
			m.expect(t, m.change(format.Change{Op: format.OpOpen}), false)
			m.stopped = m.expect(t, m.change(format.Change{Op: format.OpStop}), true)
		case kind == 1:
			m.expect(t, m.advance(other[m.stage], m.stage), false)
			m.expect(t, m.advance(m.stage, other[m.stage]), true)
			m.stage = other[m.stage]
		default:
			m.expect(t, m.certify(other[m.actor.Profile]), true)
		}
	}
	clear(m.left)
}

func TestStepAgreesWithAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			world: newWorld(t, budget), stage: "a", left: map[*signed.Decision]int{},
			done: map[*signed.Action]bool{}, unsealed: map[*signed.Action]bool{}, holders: map[string]*signed.Action{},
		}
		t.Repeat(map[string]func(*rapid.T){"call": m.call, "call again": m.call, "call once more": m.call, "decide": m.decide, "settle": m.settle, "upset": m.upset})
	})
}

func TestNarrowingWorkNeverAdmitsMore(t *testing.T) {
	tools, orders := []string{"pay", "read", "ping"}, []string{"1", "5", "a/b", ""}
	narrowing := rapid.Custom(func(t *rapid.T) format.Narrowing {
		rule := rapid.SampledFrom([]format.Rule{{Pattern: "**"}, {Pattern: "*"}, {Max: "3"}, {Equals: []string{"5", "a/b"}}})
		return format.Narrowing{
			Tools: rapid.SliceOfN(rapid.SampledFrom(append(tools, "unbound")), 0, 3).Draw(t, "tools"),
			Match: rapid.MapOfN(rapid.Just("order"), rule, 0, 1).Draw(t, "match"),
		}
	})
	narrowed := 0
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, 0)
		admitted := func() (calls []string) {
			for _, tool := range tools {
				for _, order := range orders {
					if Spendable(w.log(), w.chain(w.action(tool, order)), 0) == nil {
						calls = append(calls, tool+" "+order)
					}
				}
			}
			return calls
		}
		for _, n := range rapid.SliceOfN(narrowing, 1, 4).Draw(t, "narrowings") {
			before := admitted()
			w.must(t, w.change(format.Change{Op: format.OpNarrow, Narrowing: n}), "")
			if rapid.Bool().Draw(t, "stop and open") {
				w.must(t, w.change(format.Change{Op: format.OpStop}), "")
				w.must(t, w.change(format.Change{Op: format.OpOpen}), "")
			}
			after := admitted()
			if slices.ContainsFunc(after, func(call string) bool { return !slices.Contains(before, call) }) {
				t.Fatalf("%+v took %q to %q", n, before, after)
			}
			narrowed += len(before) - len(after)
		}
	})
	if narrowed == 0 {
		t.Error("no narrowing took anything away, so nothing was tested")
	}
}

func TestOnlyAnUnresolvedOutcomeIsSuperseded(t *testing.T) {
	w := newWorld(t, 0)
	a := w.action("pay", "1")
	last := func() attest.ID { return ActionOf(w, a.ID()).Manifest }
	w.must(t, w.seal(a, format.Acknowledged, format.Confirmed, ""), attest.LinkMismatch)
	w.must(t, w.spend(w.chain(a)), "")
	w.must(t, w.seal(a, format.Acknowledged, format.Unresolved, ""), "")
	w.must(t, w.seal(a, format.Acknowledged, format.Confirmed, ""), attest.Conflict)
	w.must(t, w.seal(a, format.Rejected, format.Failed, last()), attest.Conflict)
	w.must(t, w.seal(a, format.Acknowledged, format.Confirmed, last()), "")
	w.must(t, w.seal(a, format.Acknowledged, format.Unresolved, last()), attest.Conflict)
}

func TestALateAnswerChangesNoFinalOutcome(t *testing.T) {
	w := newWorld(t, 0)
	a := w.action("pay", "1")
	last := func() attest.ID { return ActionOf(w, a.ID()).Manifest }
	w.must(t, w.spend(w.chain(a)), "")
	w.must(t, w.seal(a, format.DispatchUnknown, format.Confirmed, ""), "")
	w.must(t, w.seal(a, format.NotSent, format.Failed, last()), attest.Conflict)
	w.must(t, w.seal(a, format.Acknowledged, format.Confirmed, last()), "")
	w.must(t, w.seal(a, format.Rejected, format.Confirmed, last()), attest.Conflict)
}

func TestARenameKeepsKeysAndBudgets(t *testing.T) {
	w := newWorld(t, 2)
	Upgrade(w)
	w.must(t, w.spend(w.chain(w.action("pay", "1"))), "")
	// Each policy names only the name before its own.
	for _, name := range [][2]string{{"pay", "refund"}, {"refund", "repay"}} {
		b := *w.binding.Body
		tool := b.Tools[name[0]]
		tool.Formerly = name[:1]
		b.Name, b.Formerly, b.Tools = b.Name+"'", []string{b.Name}, map[string]format.Tool{name[1]: tool}
		w.binding = statement(b, nil)
		noteNames(w, &b)
	}
	w.must(t, w.spend(w.chain(w.action("repay", "1"))), attest.EffectKeyTaken)
	w.must(t, w.spend(w.chain(w.action("repay", "2"))), "")
	w.must(t, w.spend(w.chain(w.action("repay", "3"))), attest.BudgetExceeded)
}

func TestWhoMayChangeWork(t *testing.T) {
	w := newWorld(t, 0)
	robot, stranger := approver("robot"), approver("eve")
	robot.Human, stranger.Owners = false, []string{"legal"}
	by := func(who *format.Certificate, op string) event {
		return func() error { return changeWork(w, statement(format.Change{Op: op, Work: "w"}, who), w.binding.Body) }
	}
	foreign := &format.Binding{Owner: "shop", Attach: format.Attach{Shape: "other@1"}}
	stop := statement(format.Change{Op: format.OpStop, Work: "w"}, approver("alice"))
	w.must(t, func() error { return changeWork(w, stop, foreign) }, attest.StageMismatch)
	w.must(t, by(stranger, format.OpStop), attest.ApproverNotEligible)
	w.must(t, by(robot, format.OpNarrow), attest.HumanRequired)
	w.must(t, by(robot, format.OpStop), "")
	w.must(t, by(robot, format.OpOpen), attest.HumanRequired)
	w.must(t, by(approver("alice"), format.OpNarrow), attest.WorkNotOpen)
}

func TestDamagedStateIsNotTakenAsEmpty(t *testing.T) {
	w := newWorld(t, 0)
	a := w.action("pay", "1")
	w.Set(key("action", a.ID()), "{")
	defer func() {
		if _, ok := recover().(Corrupt); !ok {
			t.Error("the step went on")
		}
	}()
	_ = w.spend(w.chain(a))()
}
