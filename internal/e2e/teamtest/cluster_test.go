//go:build unix

package teamtest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// unlimited keeps a service's rate limit out of a test that is not about it.
var unlimited = []string{"--rate", "1000000"}

// serve gives a shop's roles to services. Only the authority is started.
func (s *shop) serve() *servicetest.Team {
	team := servicetest.New(s.t, s.Home)
	s.list(team.Gateway.Home, writeToken)
	s.list(team.Probe.Home, readToken)
	for _, service := range []*servicetest.Service{team.Authority, team.Gateway, team.Probe} {
		service.Args = append(service.Args, unlimited...)
	}
	restart(team.Authority)
	return team
}

// restart moves a service to a new port, since anyone may take its old one.
func restart(s *servicetest.Service) {
	if s.URL != "" {
		s.Kill()
	}
	s.URL = ""
	s.Start()
}

// route tells a home where the authority is, and where one other service is.
func route(t *testing.T, h *clitest.Home, authority, principal, url string) {
	servicetest.Configure(t, h, func(c *home.Config) {
		if c.Authority = authority; principal != "" {
			c.Addresses = map[string]string{principal: url}
		}
	})
}

// A caller uses the services from the test's own process, with one key.
type caller struct {
	*client.Client
	t    *testing.T
	home *home.Home
	key  *signed.Key
}

func newCaller(t *testing.T, h *clitest.Home, role format.Role, authority string) *caller {
	c := &caller{t: t, home: h.Open()}
	c.key = testenv.Must(c.home.Identity(t.Context(), home.Who{Role: role}))
	c.Client = client.New(c.home.Config.Root, remote.Authority(testenv.Must(c.home.Dial(authority, "", c.key))), time.Now)
	c.Kinds = mux.Kinds()
	return c
}

func (c *caller) gateway(url string) api.Gateway {
	return remote.Gateway(testenv.Must(c.home.Dial(url, "gateway", c.key)))
}

// Plan adds nothing to a refund's arguments, as a gateway would not.
func (*caller) Plan(_ context.Context, r *api.PlanRequest) ([]byte, error) { return r.Arguments, nil }

func (c *caller) propose(order string) (attest.ID, error) {
	arguments := fmt.Appendf(nil, `{"order":%q,"amount":"42.50","currency":"EUR","note":"broken"}`, order)
	status, err := c.Propose(c.t.Context(), c.key, c, client.Request{Tool: "payments.refund", Arguments: arguments})
	if err != nil {
		return "", err
	}
	return status.Action, nil
}

// packet returns the claim and the account in an action's packet, which must be
// valid if it says confirmed, and otherwise authentic.
func (c *caller) packet(id attest.ID) (*signed.Statement[format.Claim], *verify.Action, error) {
	set, err := c.Authority.Packet(c.t.Context(), id)
	if err != nil {
		return nil, nil, err
	}
	r := verify.Packet(set, verify.Options{Root: c.home.Config.Root, Now: time.Now()})
	if r.Action == nil || r.Action.ID != id || r.Verdict != verify.Valid && r.Verdict != verify.Unconfirmed || (r.Verdict == verify.Valid) != (r.Action.Outcome == format.Confirmed) {
		return nil, nil, fmt.Errorf("the packet of %s is %+v", id.Short(), r)
	}
	e := signed.OfKind(set, format.KindClaim)[0]
	return &signed.Statement[format.Claim]{Envelope: e, Body: testenv.Must(format.Decode[format.Claim](e))}, r.Action, nil
}

func TestRunningServicesUnspendNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, "--approver", "bob", "--approver", "carol")
	team, net := s.serve(), newNetwork(t)
	s.agent = team.Agent
	authority := net.http("", team.Authority.URL)
	route(t, team.Probe.Home, authority.URL, "", "")
	team.Probe.Start()
	route(t, team.Gateway.Home, authority.URL, "probe", team.Probe.URL)
	team.Gateway.Start()
	route(t, team.Agent, authority.URL, "gateway", team.Gateway.URL)
	stopped := func(meanwhile func()) {
		authority.point("")
		team.Authority.Stop()
		meanwhile()
		restart(team.Authority)
		authority.point(team.Authority.URL)
	}

	id := s.approved()
	var old string
	stopped(func() {
		team.Agent.Fails(6, attest.Unavailable, "run", id)
		s.Must("ledger", "backup", "-o", s.Path("backup"))
		old = s.Read("home/ledger.db")
	})
	team.Agent.Must("run", id)
	stopped(func() { s.Write("home/ledger.db", old) })
	refusesAsLost(t, team.Agent, id)
	s.Must("ledger", "resume", "--yes")
	team.Agent.Fails(1, attest.VoidedByRestore, "run", id)
	s.works()

	// Now the journal that the gateway and the probe hold in memory goes back too.
	s.Must("revoke", "bob", "--reason", "retired")
	s.Must("revoke", "carol", "--reason", "retired")
	s.works()
	stopped(func() { s.Write("home/ledger.db", old) })
	refusesAsLost(t, team.Agent, id)
	stopped(func() {
		s.Fails(3, attest.LedgerFrozen, "ledger", "restore", s.Path("backup"), "--ledger", s.Path("restored.db"))
		s.Must("ledger", "resume", "--yes")
	})
	team.Agent.Fails(1, attest.VoidedByRestore, "run", id)
	s.works()
	s.wrote(4)
	if log := team.Authority.Log() + team.Gateway.Log() + team.Probe.Log(); strings.Contains(log, "CANARY") {
		t.Error("a log holds a secret")
	}
}
