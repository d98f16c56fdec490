package service_test

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// slowWrite holds the first write back until proceed is called.
func slowWrite(t *testing.T, payments *targettest.Refunds) (arrived chan bool, proceed func()) {
	arrived, gate := make(chan bool), make(chan bool)
	payments.OnWrite(func(string) targettest.Fault {
		close(arrived)
		<-gate
		return targettest.NoFault
	})
	proceed = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(proceed)
	return arrived, proceed
}

// waiting starts `run --wait`, and returns a function that waits for it to exit with 0.
func waiting(t *testing.T, team *servicetest.Team, id string) (talk *bufio.Reader, done func()) {
	run := team.Agent.Command("run", id, "--wait", "--timeout", "2m")
	talk = bufio.NewReader(testenv.Must(run.StderrPipe()))
	check(t, run.Start())
	return talk, func() {
		t.Helper()
		if said := testenv.Must(io.ReadAll(talk)); run.Wait() != nil {
			t.Errorf("run --wait failed: %s", said)
		}
	}
}

func wantOneAcknowledgedWrite(t *testing.T, team *servicetest.Team, payments *targettest.Refunds, id string) {
	t.Helper()
	contains(t, team.Admin.Must("--json", "show", id), `"dispatch":"ACKNOWLEDGED"`, `"state":"confirmed"`)
	if writes := slices.Collect(maps.Values(payments.Writes())); !slices.Equal(writes, []int{1}) {
		t.Errorf("writes: %v", writes)
	}
}

func TestRecoverAndReleaseLeaveASlowWriteAlone(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	arrived, proceed := slowWrite(t, payments)
	_, done := waiting(t, team, id)
	<-arrived
	team.Join("other", "actor").Says(0, []string{"recover"}, "nothing to settle")
	team.Admin.Says(4, []string{"release", id, "--as", "alice"}, "still making the write")
	team.Admin.Says(4, []string{"release", id, "--root"}, "still making the write")
	if state := stateOf(team, id); state != "claimed" {
		t.Errorf("during the write it is %s", state)
	}
	proceed()
	done()
	wantOneAcknowledgedWrite(t, team, payments, id)
}

func TestAnAnswerOutlastsARestartOfBothServices(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	arrived, proceed := slowWrite(t, payments)
	run := team.Agent.Command("run", id)
	check(t, run.Start())
	<-arrived
	team.Authority.Kill()
	proceed()
	if _ = run.Wait(); run.ProcessState.ExitCode() != 6 {
		t.Errorf("run ended with %v", run.ProcessState)
	}
	team.Gateway.Kill()
	team.Authority.Start()
	team.Gateway.Start()
	eventually(t, "the gateway has recovered by itself", func() bool { return stateOf(team, id) == "confirmed" })
	wantOneAcknowledgedWrite(t, team, payments, id)
}

func TestRunWaitsThroughEveryOutage(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	arrived, proceed := slowWrite(t, payments)
	team.Authority.Kill()
	team.Gateway.Kill()
	talk, done := waiting(t, team, id)
	until := func(text string) {
		for !strings.Contains(testenv.Must(talk.ReadString('\n')), text) {
			continue
		}
	}
	until("the authority at")
	team.Authority.Start()
	until("the gateway at")
	team.Gateway.Start()
	<-arrived
	team.Authority.Kill()
	proceed()
	until("is not recorded")
	team.Authority.Start()
	done()
	wantOneAcknowledgedWrite(t, team, payments, id)
}

func TestMetricsCloseAReleasedClaim(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	payments.SetFault(targettest.FailBefore)
	team.Agent.Says(4, []string{"run", id})
	metric := func(line string) {
		t.Helper()
		eventually(t, line, func() bool { return strings.Contains(get(t, team.Gateway.URL+"/metrics"), "\n"+line+"\n") })
	}
	metric("countersign_unsettled_claims 1")
	team.Admin.Must("release", id, "--as", "alice")
	metric("countersign_released_claims 1")
	metric("countersign_unsettled_claims 0")

	// The request that was thought lost arrives after all.
	payments.SetFault(targettest.NoFault)
	late := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, payments.URL+"/v1/refunds", strings.NewReader(`{"order":"ord_1","amount":"42.50","currency":"EUR"}`)))
	late.Header.Set("Authorization", "Bearer "+targettest.WriteToken)
	late.Header.Set("Idempotency-Key", slices.Collect(maps.Keys(payments.Writes()))[0])
	reply, err := http.DefaultClient.Do(late)
	check(t, err)
	reply.Body.Close()
	metric("countersign_landed_after_release_total 1")
}
