package bench

import (
	"crypto/ed25519"
	"syscall"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

// message returns the bytes that a statement's signature covers.
func message(e *attest.Envelope) []byte { return dsse.PAE(format.PayloadType, format.Bytes(e)) }

// bareSign returns a function that makes one Ed25519 signature for each
// statement, over its real message, and does nothing else.
func bareSign(statements ...*attest.Envelope) func() {
	key := keytest.Ed25519("floor")
	var messages [][]byte
	for _, e := range statements {
		messages = append(messages, message(e))
	}
	return func() {
		for _, m := range messages {
			ed25519.Sign(key, m)
		}
	}
}

// bareVerify is [bareSign] for checking the signatures.
func bareVerify(statements ...*attest.Envelope) func() {
	key := keytest.Ed25519("floor")
	public := key.Public().(ed25519.PublicKey)
	var messages, signatures [][]byte
	for _, e := range statements {
		messages = append(messages, message(e))
		signatures = append(signatures, ed25519.Sign(key, message(e)))
	}
	return func() {
		for i, m := range messages {
			if !ed25519.Verify(public, m, signatures[i]) {
				panic("the floor's own signature does not verify")
			}
		}
	}
}

// A clock tells how much of some kind of time has passed.
type clock func() time.Duration

var started = time.Now()

// wall is the clock for work that waits, as a durable commit does.
func wall() time.Duration { return time.Since(started) }

// cpu is the processor time of this process on all its threads, so the
// garbage collector's share counts and other programs' load does not.
func cpu() time.Duration {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		panic(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// interleave returns the mean time of one call of each function. They take
// turns of so many calls, so that whatever slows the machine slows them alike.
func interleave(b *testing.B, now clock, calls int, functions ...func()) []time.Duration {
	spent := make([]time.Duration, len(functions))
	for b.Loop() {
		for i, f := range functions {
			start := now()
			for range calls {
				f()
			}
			spent[i] += now() - start
		}
	}
	for i := range spent {
		spent[i] /= time.Duration(b.N * calls)
	}
	b.ReportMetric(0, "ns/op") // the time of one round of turns means nothing
	return spent
}

// reportTime prints a time in microseconds, as "µs-NAME".
func reportTime(b *testing.B, name string, d time.Duration) {
	b.ReportMetric(float64(d)/float64(time.Microsecond), "µs-"+name)
}

// reportRatio prints the work's time over another's, as "x-NAME".
func reportRatio(b *testing.B, name string, work, other time.Duration) {
	b.ReportMetric(float64(work)/float64(other), "x-"+name)
}

func must(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}
