package bench

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// BenchmarkServices has 64 callers propose and run refunds under one standing
// decision. Services, callers, database and target all share this machine.
func BenchmarkServices(b *testing.B) {
	b.Run("SQLite", func(b *testing.B) { throughput(b) })
	b.Run("PostgreSQL", func(b *testing.B) { throughput(b, "--ledger", pgtest.WithPassword(pgtest.Start(b).NewDatabase(b))) })
}

func throughput(b *testing.B, initFlags ...string) {
	const callers, perRound = 64, 1024
	const requests = 6 // propose, run, grant, claim, observe, seal
	team := serveRefunds(b, initFlags...)
	h, ctx := team.Agent.Open(), b.Context()
	key, err := h.Identity(ctx, home.Who{Role: format.RoleActor})
	must(b, err)
	toAuthority, err := h.Dial(team.Authority.URL, "", key)
	must(b, err)
	toGateway, err := h.Dial(team.Gateway.URL, "gateway", key)
	must(b, err)
	actor := party{client.New(h.Config.Root, remote.Authority(toAuthority), time.Now), key}
	actor.Kinds = mux.Kinds()
	var orders atomic.Int64
	act := func() attest.ID {
		id, err := actor.propose(ctx, int(orders.Add(1)))
		if err == nil {
			report, failed := remote.Gateway(toGateway).Run(ctx, id)
			if err = failed; err == nil {
				err = report.Err()
			}
		}
		if err != nil {
			b.Error(err)
		}
		return id
	}
	packet, err := actor.Authority.Packet(ctx, act())
	must(b, err)
	signatures := signaturesOf(packet, requests)

	spent := interleave(b, wall, 1, func() {
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for range perRound / callers {
					act()
				}
			})
		}
		all.Wait()
	}, func() { onAllCores(perRound, signatures) })
	b.ReportMetric(perRound/spent[0].Seconds(), "actions/s")
	b.ReportMetric(perRound/spent[1].Seconds(), "floor/s")
	b.ReportMetric(100*float64(spent[1])/float64(spent[0]), "%-floor")
	b.ReportMetric(counter(b, team, "writes")/counter(b, team, "commits"), "writes/commit")
	for _, s := range []*servicetest.Service{team.Gateway, team.Probe, team.Authority} {
		s.Stop() // which, unlike being killed, lets each write its profile
	}

}

func serveRefunds(b *testing.B, initFlags ...string) *servicetest.Team {
	payments := targettest.NewRefunds(b)
	admin := clitest.Init(b, append(initFlags, "--approver", "alice")...)
	admin.Publish(refunds(b, payments.URL))
	team := servicetest.New(b, admin)
	admin.Must("approve", "--standing", "--as", "alice", "--for", "1h", "--count", "1000000", "--yes")
	for s, token := range map[*servicetest.Service]string{team.Gateway: targettest.WriteToken, team.Probe: targettest.ReadToken} {
		servicetest.Configure(b, s.Home, func(c *home.Config) {
			c.Targets.HTTP = []declared.Host{{URL: payments.URL, Token: targets.Secret{File: s.Home.Write("token", token)}}}
		})
	}
	team.Authority.Stop()
	for _, s := range []*servicetest.Service{team.Authority, team.Probe, team.Gateway} {
		s.Args = append(s.Args, "--rate", "1000000")
		s.Start()
	}
	return team
}

// counter returns one of the ledger's counters from the authority's metrics.
func counter(b *testing.B, team *servicetest.Team, name string) float64 {
	reply, err := http.Get(team.Authority.URL + "/metrics") //nolint:noctx // on loopback
	must(b, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(b, err)
	m := regexp.MustCompile(`(?m)^countersign_ledger_` + name + `_total (.*)$`).FindSubmatch(text)
	if m == nil {
		b.Fatalf("the metrics have no %s:\n%s", name, text)
	}
	n, err := strconv.ParseFloat(string(m[1]), 64)
	must(b, err)
	return n
}
