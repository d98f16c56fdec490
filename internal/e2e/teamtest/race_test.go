//go:build unix

package teamtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// brief reports whether to run the smaller tests, which it does unless all are asked for.
func brief() bool { return os.Getenv("COUNTERSIGN_TEST_ALL") != "1" || testenv.Race }

// Actions come in batches, each under a standing decision of its own.
const (
	batchSize   = 100
	batchBudget = 80
)

// An op is a run of an action, or a revocation of an action or its batch's decision.
type op struct {
	batch, action int // -1 for the decision
	revoke        bool
	replica       int
}

type outcome struct {
	reason attest.Reason // empty for success
	// full says that enough runs had begun to have used up the binding's budget,
	// which all batches share.
	full bool
}

// A batchState is the specification: what one copy, taking one call at a time, would hold.
type batchState struct {
	spent, revoked [batchSize]bool
	withdrawn      bool
	effects        int
}

var model = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		batches := map[int][]porcupine.Operation{}
		for _, o := range history {
			batches[o.Input.(op).batch] = append(batches[o.Input.(op).batch], o)
		}
		return slices.Collect(maps.Values(batches))
	},
	Init: func() any { return batchState{} },
	Step: func(state, input, output any) (bool, any) {
		s, in, out := state.(batchState), input.(op), output.(outcome)
		switch {
		case in.revoke && in.action < 0:
			s.withdrawn = true
			return out.reason == "", s
		case in.revoke:
			s.revoked[in.action] = true
			return out.reason == "", s
		case out.reason == attest.ActionSpent:
			return s.spent[in.action], s
		case out.reason == attest.Revoked:
			return s.withdrawn || s.revoked[in.action], s
		case out.reason == attest.BudgetExceeded:
			return s.effects == batchBudget || out.full, s
		}
		allowed := !s.spent[in.action] && !s.revoked[in.action] && !s.withdrawn && s.effects < batchBudget
		s.spent[in.action], s.effects = true, s.effects+1
		return allowed && out.reason == "", s
	},
}

func TestTheModelRefusesWhatMustNotHappen(t *testing.T) {
	for name, c := range map[string][3]any{
		"a second claim":             {op{}, op{}, outcome{}},
		"a claim after a revocation": {op{revoke: true}, op{}, outcome{}},
		"a claim with no decision":   {op{revoke: true, action: -1}, op{}, outcome{}},
		"a claim that is forgotten":  {op{}, op{action: 1}, outcome{reason: attest.ActionSpent}},
		"a refusal with no cause":    {op{}, op{action: 1}, outcome{reason: attest.Unavailable}},
	} {
		if porcupine.CheckOperations(model, []porcupine.Operation{{Input: c[0], Output: outcome{}, Return: 1}, {Input: c[1], Output: c[2], Call: 2, Return: 3}}) {
			t.Errorf("it allows %s", name)
		}
	}
}

// schedule has both gateways run each action at once, among revocations.
func schedule(batches int) (ops []op) {
	random := rand.New(rand.NewPCG(*seed, 1))
	for b := range batches {
		withdrawal := random.IntN(batchSize)
		for a := range batchSize {
			ops = append(ops, op{b, a, false, 0}, op{b, a, false, 1})
			// Sooner or later, so that it lands before, during or after the runs.
			if target := a + random.IntN(9) - 6; random.IntN(8) == 0 && target >= 0 && target < batchSize {
				ops = append(ops, op{b, target, true, random.IntN(2)})
			}
			if b%3 == 1 && a == withdrawal {
				ops = append(ops, op{b, -1, true, random.IntN(2)})
			}
		}
	}
	return ops
}

// inParallel calls fn with each number below n, sixteen at a time and in order.
func inParallel(n int, fn func(int)) {
	next := make(chan int)
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for i := range next {
				fn(i)
			}
		})
	}
	for i := range n {
		next <- i
	}
	close(next)
	wg.Wait()
}

// A replica is an authority and the gateway that uses it.
type replica struct {
	agent, revoker *caller
	gateway        api.Gateway
}

func startReplicas(s *shop) (replicas []replica) {
	t, team := s.t, s.serve()
	second := servicetest.Serve(t, s.Home, team.Authority.Args...)
	route(t, team.Probe.Home, team.Authority.URL, "", "")
	team.Probe.Start()
	for _, authority := range []*servicetest.Service{team.Authority, second} {
		h := team.Join("gateway", "gateway")
		s.list(h, writeToken)
		route(t, h, authority.URL, "probe", team.Probe.URL)
		route(t, team.Agent, authority.URL, "", "")
		agent := newCaller(t, team.Agent, format.RoleActor, authority.URL)
		gateway := servicetest.Serve(t, h, team.Gateway.Args...)
		replicas = append(replicas, replica{agent, newCaller(t, s.Home, format.RoleRevocation, authority.URL), agent.gateway(gateway.URL)})
	}
	return replicas
}

func TestReplicasRace(t *testing.T) {
	t.Parallel()
	batches := 10
	if brief() {
		batches = 2
	}
	bindingBudget := batches * batchSize * 3 / 5
	s := newShop(t, "--ledger", pgtest.WithPassword(pgtest.Start(t).NewDatabase(t)))
	s.Publish(s.policy(2) + fmt.Sprintf("  validity: {maxEffects: %d}\n", bindingBudget))
	decisions, actions := make([]attest.ID, batches), make([]attest.ID, batches*batchSize)
	for b := range decisions {
		decisions[b] = attest.ID(s.Must("approve", "--standing", "--match", fmt.Sprintf("order=ord_%d_*", b), "--count", fmt.Sprint(batchBudget), "--as", "alice", "--yes"))
	}
	replicas := startReplicas(s)
	inParallel(len(actions), func(i int) {
		actions[i] = testenv.Must(replicas[i%2].agent.propose(fmt.Sprintf("ord_%d_%d", i/batchSize, i%batchSize)))
	})

	start := time.Now()
	now := func() int64 { return int64(time.Since(start)) }
	var arrivals sync.Map // when each write reached the target, by key
	s.refunds.OnWrite(func(key string) targettest.Fault {
		arrivals.Store(key, now())
		return targettest.NoFault
	})
	ops := schedule(batches)
	history := make([]porcupine.Operation, len(ops))
	inParallel(len(ops), func(i int) {
		o, r := ops[i], replicas[ops[i].replica]
		target := decisions[o.batch]
		if o.action >= 0 {
			target = actions[o.batch*batchSize+o.action]
		}
		var err error
		called := now()
		if o.revoke {
			change := &format.Change{Op: format.OpRevoke, Target: target, Reason: "withdrawn", Nonce: format.Nonce(), Signer: r.revoker.key.ID()}
			_, err = r.revoker.Submit(t.Context(), change, r.revoker.key)
		} else {
			_, err = r.gateway.Run(t.Context(), target)
		}
		history[i] = porcupine.Operation{Input: o, Call: called, Output: outcome{reason: attest.ReasonOf(err)}, Return: now()}
		if reason := attest.ReasonOf(err); err != nil && reason != attest.ActionSpent && reason != attest.Revoked && reason != attest.BudgetExceeded {
			t.Errorf("%+v: %v [%s]", o, err, reason)
		}
	})
	t.Logf("%d calls in %v", len(ops), time.Since(start).Round(time.Millisecond))

	var mu sync.Mutex
	var wins []int64 // when each run that wrote began
	tally, charges := map[string]int{}, map[format.Budget]int{}
	inParallel(len(history), func(i int) {
		o, reason := ops[i], history[i].Output.(outcome).reason
		what := fmt.Sprint("runs refused as ", reason)
		var claim format.Claim
		if o.revoke {
			what = "revocations"
		} else if reason == "" {
			signed, account, err := replicas[i%2].agent.packet(actions[o.batch*batchSize+o.action])
			if err != nil || account.Outcome != format.Confirmed {
				t.Errorf("%+v: %+v, %v", o, account, err)
				return
			}
			claim, what = *signed.Body, fmt.Sprint("writes by gateway ", o.replica)
			arrived, _ := arrivals.Load(claim.EffectKey.Hex())
			history[i].Return = arrived.(int64) // the claim came before that
		} else if reason != attest.ActionSpent {
			// A refusal spends nothing, so a packet can only be the other gateway's write.
			if _, account, err := replicas[i%2].agent.packet(actions[o.batch*batchSize+o.action]); attest.ReasonOf(err) != attest.NotFound && (err != nil || account.Outcome != format.Confirmed) {
				t.Errorf("%+v was refused, and has %+v, %v", o, account, err)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if tally[what]++; claim.Action != "" {
			wins = append(wins, history[i].Call)
		}
		for _, b := range claim.Budgets {
			if charges[b]++; charges[b] > 1 {
				t.Errorf("two claims say that they are effect %d of %s", b.Count, b.ID.Short())
			}
		}
	})
	t.Log(tally)
	if s.wrote(len(wins)); len(wins) > bindingBudget {
		t.Errorf("%d writes, under a budget of %d", len(wins), bindingBudget)
	}
	for i, o := range history {
		history[i].Output = outcome{o.Output.(outcome).reason, len(wins) == bindingBudget && o.Return >= slices.Max(wins)}
	}
	if !porcupine.CheckOperations(model, history) {
		t.Errorf("with seed %d, the history is not linearizable", *seed)
	}
}
