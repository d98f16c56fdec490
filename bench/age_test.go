package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

// BenchmarkAge runs four commands as processes, in a new home and in one whose
// 250 keys have been renewed for a year. Each ratio is the old home's median over
// the new one's: of the command's own processor time, and of the time that
// passes, which includes the services' work.
func BenchmarkAge(b *testing.B) {
	program := build(b, "countersign")
	young, old := newOffice(b, program, false), newOffice(b, program, true)
	b.Run("Embedded", func(b *testing.B) { compareAges(b, young, old) })
	young.serve(b)
	old.serve(b)
	b.Run("Joined", func(b *testing.B) { compareAges(b, young, old) })
}

func compareAges(b *testing.B, young, old *office) {
	for _, o := range []*office{young, old} {
		o.round(b) // a home's first commands fill its cache
		o.cpu, o.wall = map[string][]time.Duration{}, map[string][]time.Duration{}
	}
	for b.Loop() {
		young.round(b)
		old.round(b)
	}
	b.ReportMetric(0, "ns/op")
	for name := range old.cpu {
		reportTime(b, name+"-new", percentile(young.cpu[name], 50))
		reportRatio(b, name+"-cpu", percentile(old.cpu[name], 50), percentile(young.cpu[name], 50))
		reportRatio(b, name+"-wall", percentile(old.wall[name], 50), percentile(young.wall[name], 50))
	}
}

// An office refunds orders, each on a decision of its own, and lets an agent read files.
type office struct {
	program      string
	admin, agent *clitest.Home
	payments     string
	orders       int
	cpu, wall    map[string][]time.Duration
}

const readingPolicy = `
gatedPermissions:
  - {id: files, version: 1, capabilities: [Read], gate: {decisions: standing}}
`

func newOffice(b *testing.B, program string, aged bool) *office {
	h := clitest.New(b)
	o := &office{program: program, admin: h, agent: h, payments: targettest.NewRefunds(b).URL, cpu: map[string][]time.Duration{}, wall: map[string][]time.Duration{}}
	const year = 78 // periods
	if aged {
		h.Advance(-year * clitest.RenewalPeriod)
	}
	h.Root = h.Must("init", "--approver", "alice")
	h.Publish(strings.Replace(refunds(b, o.payments), "tools:\n", "tools:\n  - {id: Read, class: read}\n", 1) + readingPolicy)
	if aged {
		h.Crowd("actor", format.RoleActor, 200)
		h.Crowd("approver", format.RoleApprover, 50)
		h.Age(year)
	}
	h.Protect() // no hook is served beside a root that it could use
	h.Must("approve", "--standing", "--as", "alice", "--actor", "agent", "--binding", "files", "--for", "1h", "--count", "100000", "--yes")
	servicetest.Configure(b, h, func(c *home.Config) {
		c.Targets.HTTP = []declared.Host{{
			URL: o.payments, Token: targets.Secret{File: h.Write("write", targettest.WriteToken)},
		}}
	})
	return o
}

// serve moves the agent, the gateway and the probe to homes of their own.
func (o *office) serve(b *testing.B) { o.agent = servicetest.Start(b, o.admin).Agent }

func (o *office) round(b *testing.B) {
	o.orders++
	id := o.time(b, "", servicetest.Refund(fmt.Sprintf("ord_%d", o.orders))...)
	o.time(b, "", "pending")
	o.admin.Must("approve", id, "--as", "alice", "--yes")
	o.time(b, "", "run", id)
	const event = `{"session_id":"s","cwd":"/","hook_event_name":"PreToolUse","tool_use_id":"use-%d","tool_name":"Read","tool_input":{"file_path":"/srv/%[1]d"}}`
	o.time(b, fmt.Sprintf(event, o.orders), "hook", "claude-code")
}

// time runs a command in the agent's home, notes what it took, and returns its output.
func (o *office) time(b *testing.B, input string, args ...string) string {
	cmd := exec.CommandContext(b.Context(), o.program, append([]string{"--home", o.agent.Dir}, args...)...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	passed := timed(func() {
		if err := cmd.Run(); err != nil {
			b.Fatalf("%s: %v\n%s", cmd, err, stderr.String())
		}
	})
	o.cpu[args[0]], o.wall[args[0]] = append(o.cpu[args[0]], used(cmd)), append(o.wall[args[0]], passed)
	return strings.TrimSpace(stdout.String())
}
