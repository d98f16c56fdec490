package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

// BenchmarkFlood has one actor send a served authority 400 proposals with a 1 MB
// field, and then 16 with 16 MiB of arguments, eight at a time. During each
// wave it times others' commands, as processes, in turn with the same commands
// at an authority that is left in peace, so that the machine's own load cancels out.
func BenchmarkFlood(b *testing.B) {
	team, calm := newBystanders(b), newBystanders(b)
	flooder := team.Join("flooder", "actor")
	compare := func(when string) {
		loud, quiet := map[string][]time.Duration{}, map[string][]time.Duration{}
		for range 15 {
			team.work(b, loud)
			calm.work(b, quiet)
		}
		for name := range quiet {
			b.ReportMetric(float64(percentile(loud[name], 50))/float64(percentile(quiet[name], 50)), name+"-"+when+"/quiet")
		}
	}

	h := flooder.Open()
	key, err := h.Identity(b.Context(), home.Who{Role: format.RoleActor})
	must(b, err)
	toAuthority, err := h.Dial(team.Authority.URL, "", key)
	must(b, err)
	actor := client.New(h.Config.Root, remote.Authority(toAuthority), time.Now)
	// Bodies are made beforehand, since a real flood's sender has processors of its own.
	proposal := func(field, note int) jsontext.Value {
		arguments := fmt.Appendf(nil, `{"order":"ord_%s","amount":"1","currency":"EUR","note":"%s"}`, strings.Repeat("1", field), strings.Repeat("n", note))
		d, err := actor.Draft(b.Context(), key, idle{}, client.Request{Tool: "payments.refund", Arguments: arguments})
		must(b, err)
		action, err := signed.Sign(d.Action, key)
		must(b, err)
		body, err := wire.Encode(api.Proposal{Action: attest.NewSet(action), Arguments: d.Arguments})
		must(b, err)
		return body
	}
	flood := func(bodies []jsontext.Value) (wait func()) {
		var senders sync.WaitGroup
		var next atomic.Int64
		for range 8 {
			senders.Go(func() {
				for i := next.Add(1); i <= int64(len(bodies)); i = next.Add(1) {
					_, err := wire.Call[jsontext.Value](b.Context(), toAuthority, wire.Propose, bodies[i-1])
					if err != nil && attest.ReasonOf(err) != attest.TooLarge {
						b.Log(err)
					}
				}
			})
		}
		return senders.Wait
	}
	many := func(n, field, note int) (bodies []jsontext.Value) {
		for range n {
			bodies = append(bodies, proposal(field, note))
		}
		return bodies
	}
	// One that is refused costs the same each time that it is sent.
	fields, arguments := slices.Repeat(many(4, 1_000_000, 0), 100), slices.Repeat(many(8, 1, format.MaxArguments-4096), 2)
	waves := []struct {
		name   string
		bodies []jsontext.Value
	}{{"fields", fields}, {"arguments", arguments}}

	for _, wave := range waves {
		wait := flood(wave.bodies)
		compare(wave.name)
		wait()
	}
	flood(many(format.MaxPendingFields/format.MaxField, format.MaxField-4, 0))() // an approver must now list all that the quota allows
	compare("full")
	b.ReportMetric(0, "ns/op")
	status := testenv.ReadFile(b, fmt.Sprintf("/proc/%d/status", team.Authority.Pid()))
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	must(b, err)
	b.ReportMetric(peak*1024/1e6, "peak-MB")
}

// bystanders are those who use an authority in the ordinary way.
type bystanders struct {
	*servicetest.Team
	approver, revoker *clitest.Home
}

func newBystanders(b *testing.B) bystanders {
	admin := clitest.Init(b, "--approver", "alice")
	admin.Publish(refunds(b, "https://payments.example.com"))
	team := servicetest.New(b, admin)
	return bystanders{team, team.Join("bob", "approver"), team.Join("revoker", "revocation")}
}

// work proposes, lists and revokes one action, and adds the commands' times.
func (by bystanders) work(b *testing.B, times map[string][]time.Duration) {
	run := func(name string, h *clitest.Home, args ...string) string {
		start := time.Now()
		out, err := h.Command(args...).Output()
		if err != nil {
			b.Fatalf("%s: %v", name, err)
		}
		times[name] = append(times[name], time.Since(start))
		return strings.TrimSpace(string(out))
	}
	id := run("propose", by.Agent, servicetest.Refund("ord_1")...)
	run("pending", by.Agent, "pending")
	run("approver-pending", by.approver, "pending")
	run("revoke", by.revoker, "revoke", id, "--reason", "retired")
}
