//go:build unix

package teamtest

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var (
	faults = flag.Int("faults", 0, "strike this many actions: with every fault once, and then at random")
	seed   = flag.Uint64("seed", 1, "of the faults and of the race")
)

// steps are the requests of one action, each as the path that leads to it.
var steps = []string{
	"propose", "propose commit", "run", "gateway:grant", "gateway:claim", "gateway:claim commit", "refunds",
	"observe", "read", "gateway:seal", "gateway:seal commit",
}

// recoverySteps are those that recovery takes.
var recoverySteps = append([]string{"gateway:inquire", "gateway:inquire gateway:journal"}, steps[slices.Index(steps, "observe"):]...)

const message = "message"

// victims are what a fault can take: a message is lost, and the others get SIGKILL.
var victims = []string{message, "authority", "gateway", "probe", "database"}

type fault struct {
	step, victim string
	after        bool
}

func randomFault(random *rand.Rand, steps []string) fault {
	return fault{steps[random.IntN(len(steps))], victims[random.IntN(len(victims))], random.IntN(2) == 0}
}

// A trial is what happens to one action.
type trial struct {
	fault
	target   targettest.Fault
	recovery *fault // a second, if recovery comes to its step
}

// decisive are the steps at which a kill comes both before and after, even in
// the default run. At the others it comes at one of the two.
var decisive = []string{"gateway:claim", "gateway:claim commit", "refunds"}

func trials() (all []trial) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, step := range steps {
		for _, victim := range victims {
			after := random.IntN(2) == 0
			if all = append(all, trial{fault: fault{step, victim, after}}); *faults > 0 || victim == message || slices.Contains(decisive, step) {
				all = append(all, trial{fault: fault{step, victim, !after}})
			}
		}
	}
	for len(all) < *faults {
		all = append(all, trial{fault: randomFault(random, steps)})
	}
	targets := []targettest.Fault{targettest.NoFault, targettest.NoFault, targettest.NoFault, targettest.Lie, targettest.FailAfter, targettest.FailBefore, targettest.Refuse}
	for i := range all {
		if all[i].target = targets[random.IntN(len(targets))]; i%2 == 0 && *faults > 0 {
			all[i].recovery = new(randomFault(random, recoverySteps))
		}
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if *faults == 0 && brief() {
		return all[:20]
	}
	return all[:cmp.Or(*faults, len(all))]
}

// A rig is a deployment on PostgreSQL in which every link is a proxy.
type rig struct {
	*shop
	net     *network
	agent   *caller
	gateway api.Gateway
	parts   map[string]*part

	mu     sync.Mutex
	sent   map[string]int            // requests to write that left the gateway, by key
	claims map[attest.ID][]attest.ID // that left the authority, by action
	tally  map[string]int
}

// A part is a process, and the proxies in front of it.
type part struct {
	proxies []*proxy
	kill    func()
	start   func() (address string)
	down    bool
}

func (p *part) point(to string) {
	for _, proxy := range p.proxies {
		proxy.point(to)
	}
}

func servicePart(s *servicetest.Service, proxies ...*proxy) *part {
	return &part{proxies: proxies, down: true, kill: s.Kill, start: func() string {
		restart(s)
		return s.URL
	}}
}

func newRig(t *testing.T) *rig {
	r := &rig{net: newNetwork(t), sent: map[string]int{}, claims: map[attest.ID][]attest.ID{}, tally: map[string]int{}}
	r.net.tap = r.tap
	server := pgtest.Start(t)
	database := r.net.postgres(server.Addr)
	r.shop = newShop(t, "--ledger", pgtest.WithPassword(strings.Replace(server.NewDatabase(t), server.Addr, database.URL, 1)))
	r.url = r.net.http("", r.refunds.URL).URL
	r.Publish(r.policy(2))
	team := r.serve()
	r.Must("approve", "--standing", "--tool", "payments.refund", "--as", "alice", "--yes")

	fromAgent, fromGateway, fromProbe := r.net.http("", team.Authority.URL), r.net.http("gateway:", ""), r.net.http("probe:", "")
	toGateway, toProbe := r.net.http("", ""), r.net.http("", "")
	route(t, team.Agent, fromAgent.URL, "gateway", toGateway.URL)
	route(t, team.Gateway.Home, fromGateway.URL, "probe", toProbe.URL)
	route(t, team.Probe.Home, fromProbe.URL, "", "")
	r.parts = map[string]*part{
		"authority": servicePart(team.Authority, fromAgent, fromGateway, fromProbe),
		"gateway":   servicePart(team.Gateway, toGateway),
		"probe":     servicePart(team.Probe, toProbe),
		"database": {proxies: []*proxy{database}, kill: server.Kill, start: func() string {
			check(server.Restart())
			return server.Addr
		}},
	}
	r.mend()
	r.shop.agent, r.agent = team.Agent, newCaller(t, team.Agent, format.RoleActor, fromAgent.URL)
	r.gateway = r.agent.gateway(toGateway.URL)
	t.Cleanup(func() {
		if strings.Contains(team.Authority.Log(), pgtest.Password) {
			t.Error("the authority logged the ledger's password")
		}
	})
	return r
}

func (r *rig) tap(name string, request *http.Request, reply []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case name == "refunds" && reply == nil:
		r.sent[request.Header.Get("Idempotency-Key")]++
	case name == "gateway:claim" && reply != nil:
		var claimed gateway.Claimed
		check(json.Unmarshal(reply, &claimed))
		e := signed.OfKind(claimed.Claim, format.KindClaim)[0]
		action := testenv.Must(format.Decode[format.Claim](e)).Action
		r.claims[action] = append(r.claims[action], e.ID())
	}
}

func (r *rig) kill(name string) {
	p := r.parts[name]
	p.point("")
	p.kill()
	p.down = true
}

// mend starts what is down.
func (r *rig) mend() {
	for _, name := range []string{"database", "authority", "probe", "gateway"} {
		if p := r.parts[name]; p.down {
			p.point(p.start())
			p.down = false
		}
	}
}

// strike runs fn under a fault, mends the damage, and reports whether there was any.
func (r *rig) strike(f fault, fn func()) bool {
	defer r.mend()
	return r.net.during(trap{path: strings.Fields(f.step), after: f.after, strike: func() bool {
		if f.victim != message {
			r.kill(f.victim)
		}
		return f.victim == message
	}}, fn)
}

// try takes one action through a trial, and then does what an operator would:
// runs it again, and recovers. It returns the action.
func (r *rig) try(order string, tr trial) (id attest.ID, err error) {
	ctx := r.t.Context()
	if tr.target == targettest.Refuse && slices.Contains(recoverySteps, tr.step) {
		tr.target = targettest.NoFault // or else no probe would be asked
	}
	r.refunds.SetFault(tr.target)
	var report *gateway.Report
	if !r.strike(tr.fault, func() {
		if id, err = r.agent.propose(order); err == nil {
			report, err = r.gateway.Run(ctx, id)
		}
	}) {
		return id, fmt.Errorf("the run never came to the step: %w", err)
	}
	if r.tally["faults: "+tr.victim]++; err != nil && attest.ExitCode(err) != 6 {
		return id, fmt.Errorf("a fault gave exit %d: %w", attest.ExitCode(err), err)
	}
	if id == "" {
		if id, err = r.agent.propose(order); err != nil {
			return id, err
		}
	}
	if tr.recovery != nil && r.strike(*tr.recovery, func() { _, _ = r.gateway.Recover(ctx, "") }) {
		r.tally["second faults, in recovery"]++
	}
	if _, err := r.gateway.Run(ctx, id); err != nil && attest.ReasonOf(err) != attest.ActionSpent {
		return id, fmt.Errorf("the second run: %w", err)
	}
	if _, err := r.gateway.Recover(ctx, ""); err != nil {
		return id, fmt.Errorf("recovery: %w", err)
	}
	return id, r.judge(id, report)
}

// judge holds an action's packet, and what its first run said, to what the
// proxies and the target saw.
func (r *rig) judge(id attest.ID, first *gateway.Report) error {
	claim, account, err := r.agent.packet(id)
	if err != nil {
		return err
	}
	key := claim.Body.EffectKey.Hex()
	r.mu.Lock()
	sent, given := r.sent[key], r.claims[id]
	r.mu.Unlock()
	refunded := r.refunds.Refund(key) != nil
	switch {
	case sent > 1:
		return fmt.Errorf("it was sent %d times", sent)
	case len(given) > 1 || len(given) == 1 && given[0] != claim.ID() || len(given) < sent:
		return fmt.Errorf("the authority gave the claims %q, the packet holds %s, and %d writes were sent", given, claim.ID(), sent)
	case refunded != (account.Outcome == format.Confirmed) || !refunded && first != nil && first.Outcome == format.Confirmed:
		return fmt.Errorf("refunded is %v, the outcome %s, and the first run said %+v", refunded, account.Outcome, first)
	case account.Dispatch == format.NotSent && sent > 0:
		return fmt.Errorf("it was sent, and is recorded as %s", account.Dispatch)
	}
	r.tally[fmt.Sprintf("actions: %s, %s, sent %d", account.Outcome, account.Dispatch, sent)]++
	if account.Outcome == format.Unresolved {
		return r.refundByHand(key, account.Fields)
	}
	return nil
}

// refundByHand closes an open claim, so that recovery makes no requests of its
// own during the next trial.
func (r *rig) refundByHand(key string, fields map[string]string) error {
	r.refunds.SetFault(targettest.NoFault)
	request := testenv.Must(http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.refunds.URL+"/v1/refunds", strings.NewReader(string(testenv.Must(json.Marshal(fields))))))
	request.Header = http.Header{"Authorization": {"Bearer " + writeToken}, "Idempotency-Key": {key}}
	check(testenv.Must(http.DefaultClient.Do(request)).Body.Close()) //nolint:bodyclose // it is
	_, err := r.gateway.Recover(r.t.Context(), "")
	return err
}

func TestFaults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var actions []attest.ID
	for i, tr := range trials() {
		id, err := r.try(fmt.Sprint("ord_f", i), tr)
		if err != nil {
			t.Fatalf("seed %d, trial %d, %+v: %v", *seed, i, tr, err)
		}
		actions = append(actions, id)
	}

	// No later crash has undone an earlier claim, or made it write again.
	for _, id := range actions {
		claim, account, err := r.agent.packet(id)
		_, again := r.gateway.Run(t.Context(), id)
		r.mu.Lock()
		if err != nil || account.Outcome == format.Unresolved || attest.ReasonOf(again) != attest.ActionSpent || r.sent[claim.Body.EffectKey.Hex()] > 1 || len(r.claims[id]) > 1 {
			t.Errorf("at the end, %s: %v", id.Short(), cmp.Or(err, again))
		}
		r.mu.Unlock()
	}
	for _, what := range slices.Sorted(maps.Keys(r.tally)) {
		t.Logf("%5d %s", r.tally[what], what)
	}

	r.refunds.SetFault(targettest.NoFault)
	for _, name := range []string{"database", "authority"} {
		id := r.approved()
		r.kill(name)
		r.shop.agent.Fails(6, attest.Unavailable, "run", id)
		r.mend()
		r.shop.agent.Must("run", id)
	}
}
