package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// BenchmarkAudit runs `countersign audit` on an export of confirmed merges.
func BenchmarkAudit(b *testing.B) {
	if runtime.GOOS != "linux" {
		testenv.Absent(b, "Linux's /proc")
	}
	countersign := build(b, "countersign")
	var smaller time.Duration
	b.Run("10000", func(b *testing.B) { smaller = benchmarkAudit(b, countersign, 10_000, 3) })
	b.Run("100000", func(b *testing.B) {
		if larger := benchmarkAudit(b, countersign, 100_000, 1); smaller > 0 {
			reportRatio(b, "10000", larger, smaller)
		}
	})
}

// benchmarkAudit returns the mean time of so many audits.
func benchmarkAudit(b *testing.B, countersign string, actions, audits int) time.Duration {
	f, _ := merges(b, actions)
	args := []string{"audit", f.Export(export.Period{}), "--root", string(f.Root), "--at", f.Now.String(), "--json"}
	bare := bareVerify(statementsOfOneMerge(b)...)

	var auditUsed, floorUsed time.Duration
	var peak int64
	audit := func() {
		var output bytes.Buffer
		cmd := exec.CommandContext(b.Context(), countersign, args...)
		cmd.Stdout = &output
		resident, err := watch(cmd)
		var report verify.AuditReport
		if err != nil || json.Unmarshal(output.Bytes(), &report) != nil || report.Actions != int64(actions) {
			b.Fatalf("%s: %v\n%s", cmd, err, &output)
		}
		auditUsed, peak = auditUsed+used(cmd), max(peak, resident)
	}
	halfFloor := func() {
		start := cpu()
		onAllCores(actions/2, bare)
		floorUsed += cpu() - start
	}

	spent := interleave(b, wall, audits, halfFloor, audit, halfFloor)
	b.ReportMetric(spent[1].Seconds(), "s-audit")
	b.ReportMetric(float64(peak)/1e6, "MB-resident")
	reportRatio(b, "floor", spent[1], spent[0]+spent[2])
	reportRatio(b, "floor-cpu", auditUsed, floorUsed)
	return spent[1]
}

// statementsOfOneMerge returns what each action adds to a log.
func statementsOfOneMerge(b *testing.B) []*attest.Envelope {
	f, action := merges(b, 1)
	return slices.DeleteFunc(slices.Collect(extract(b, f, action).All()), func(e *attest.Envelope) bool {
		return format.HeaderOf(e).Signer == "" || format.KindOf(e) == format.KindHead
	})
}

// onAllCores calls f n times in all.
func onAllCores(n int, f func()) {
	var all sync.WaitGroup
	var begun atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		all.Go(func() {
			for begun.Add(1) <= int64(n) {
				f()
			}
		})
	}
	all.Wait()
}

// watch runs cmd, and returns the most bytes that it had resident. It asks
// /proc, because the peak that wait4 gives starts from the parent's.
func watch(cmd *exec.Cmd) (peak int64, _ error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			return peak, err
		case <-tick:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may just have ended
			_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
			var kB int64
			if _, err := fmt.Sscan(string(rest), &kB); err == nil {
				peak = max(peak, kB<<10)
			}
		}
	}
}
