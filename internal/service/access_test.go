package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

func TestWhoReadsArgumentsAndWhoRuns(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	bob := team.Join("bob", "approver")
	outsiders := map[string]*clitest.Home{
		"another actor":                  team.Join("agent2", "actor"),
		"an approver for another scope":  team.Join("carol", "approver", "--owner", "legal"),
		"an actor with an approver name": team.Join("alice", "actor"),
		"another gateway":                team.Join("gateway2", "gateway"),
		"the probe":                      team.Probe.Home,
	}
	id := approved(team, "ord_1")
	for _, h := range []*clitest.Home{team.Agent, bob, team.Gateway.Home} {
		contains(t, h.Must("--json", "show", id), servicetest.Note)
	}
	for name, h := range outsiders {
		if shown := h.Run("--json", "show", id).Stdout + h.Must("--json", "pending"); strings.Contains(shown, servicetest.Note) {
			t.Errorf("%s reads the arguments", name)
		}
		h.Fails(1, attest.Forbidden, "run", id)
	}
	_, err := testenv.Must(outsiders["another gateway"].Open().Authority(t.Context(), nil)).Grant(t.Context(), attest.ID(id))
	wantReason(t, "another gateway's grant", err, attest.GrantAudience)
	if len(payments.Writes()) > 0 {
		t.Fatal("an outsider ran the action")
	}
	if report := bob.Must("--json", "run", id); strings.Contains(report, `"reply"`) {
		t.Errorf("an approver got the target's reply: %s", report)
	}
	contains(t, team.Agent.Must("--json", "run", approved(team, "ord_2")), `"reply"`)
}

func TestTheGatewayReadsOnlyWhatThePolicyOffers(t *testing.T) {
	t.Parallel()
	open, closed := clitest.NewRepo(t), clitest.NewRepo(t)
	admin := clitest.Init(t, "--repo", open.Dir, "--repo", closed.Dir) // the gateway lists both
	admin.Publish(`
tools: [{id: git.merge, target: git.merge}, {id: their.merge, target: git.merge, gateway: theirs}]
gatedPermission: {id: merge, version: 2, capabilities: [git.merge, their.merge], subject: {repo: ["` + open.Dir + `"]}}`)
	h := servicetest.Start(t, admin).Agent.Open()
	binding := testenv.Must(testenv.Must(h.Client(t.Context(), nil)).Directory.Sync(t.Context())).InForce()[0].ID()
	plan := func(tool string, repo *clitest.Repo) error {
		arguments := `{"base":"main","head":"feature","repo":"` + repo.Dir + `"}`
		_, err := testenv.Must(h.Gateway(t.Context(), nil, "gateway")).Plan(t.Context(), &api.PlanRequest{Binding: binding, Tool: tool, Arguments: []byte(arguments), Nonce: format.Nonce()})
		return err
	}
	check(t, plan("git.merge", open))
	wantReason(t, "another repository", plan("git.merge", closed), attest.OutsideMatch)
	wantReason(t, "another gateway's tool", plan("their.merge", open), attest.GrantAudience)
}

func TestTheProbeAnswersOnlyARequestMeantForIt(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	payments.SetFault(targettest.Lie) // so that the claim stays open
	id := approved(team, "ord_1")
	team.Agent.Run("run", id)
	otherGateway, otherProbe := team.Join("gateway2", "gateway").Open(), servicetest.Serve(t, team.Join("probe2", "probe"), "probe")

	g := team.Gateway.Home.Open()
	inquiry := testenv.Must(testenv.Must(g.Authority(t.Context(), nil)).Inquire(t.Context(), attest.ID(id)))
	view := testenv.Must(testenv.Must(g.Client(t.Context(), nil)).Directory.Sync(t.Context()))
	genuine := view.Gather(inquiry.Request, inquiry.Statements)
	attestor := team.Admin.Open().Named("attestor")
	remade := func(key attest.Signer, age time.Duration) *attest.Set {
		r := *testenv.Must(signed.Peek[format.ProbeRequest](genuine))
		r.NotBefore, r.NotAfter, r.Nonce = r.NotBefore.Add(-age), r.NotAfter.Add(-age), format.Nonce()
		e := testenv.Must(signed.Sign(&r, key))
		return view.Gather(e.ID(), attest.NewSet(e), genuine)
	}
	observe := func(from *home.Home, s *servicetest.Service, principal string, request *attest.Set) error {
		_, err := wire.Call[attest.Set](t.Context(), testenv.Must(from.Dial(s.URL, principal, nil)), wire.Observe, request)
		return err
	}
	check(t, observe(g, team.Probe, "probe", genuine))
	check(t, observe(g, team.Probe, "probe", remade(attestor, 0)))
	wantReason(t, "no request", observe(g, team.Probe, "probe", new(attest.Set)), attest.BadInput)
	wantReason(t, "signed by the gateway", observe(g, team.Probe, "probe", remade(g.Named("gateway"), 0)), attest.SignatureInvalid)
	wantReason(t, "expired", observe(g, team.Probe, "probe", remade(attestor, time.Hour)), attest.ProbeWindow)
	wantReason(t, "from another gateway", observe(otherGateway, team.Probe, "probe", genuine), attest.Forbidden)
	wantReason(t, "to another probe", observe(g, otherProbe, "probe2", genuine), attest.ProbeNotSeparate)
}
