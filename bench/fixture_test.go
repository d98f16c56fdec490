package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/e2e/audittest"
)

// merges returns a log of n confirmed merges, each on one exact decision, and
// the last one's action.
func merges(b *testing.B, n int) (f *audittest.Forge, action *attest.Envelope) {
	f = audittest.New(b)
	for i := range n {
		f.Forget()
		f.Advance(time.Second)
		action = f.Merge(i + 1)
	}
	return f, action
}

// extract returns the packet of an action in f's log.
func extract(b *testing.B, f *audittest.Forge, action *attest.Envelope) *attest.Set {
	folder, err := export.Open(os.DirFS(f.Export(export.Period{})))
	must(b, err)
	packet, err := folder.Packet(b.Context(), action.ID().Hex())
	must(b, err)
	return packet
}

// build returns the path of a program under cmd, built from this tree.
func build(b *testing.B, name string) string {
	path := filepath.Join(b.TempDir(), name)
	run(b, "go", "build", "-C", "..", "-o", path, "./cmd/"+name)
	return path
}

// run runs a program that must succeed, and returns the processor time it used.
func run(b *testing.B, program string, args ...string) time.Duration {
	cmd := exec.CommandContext(b.Context(), program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return used(cmd)
}

func used(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}
