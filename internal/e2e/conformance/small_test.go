package conformance

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
)

// smallVerifier is countersign-verify.
func smallVerifier(t *testing.T, args ...string) (string, int) {
	var stdout, stderr strings.Builder
	exit := offline.Run(t.Context(), args, shell.Env{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Now: time.Now})
	return stdout.String(), exit
}

func TestTheSmallProgramPrintsWhatTheFullOneDoes(t *testing.T) {
	t.Parallel()
	for _, c := range storedCases(t) {
		c.run(t, smallVerifier)
		args := []string{filepath.Join(suiteDir, c.Packet), "--root", string(c.Root), "--at", c.At.String()}
		want, wantExit := goVerifier(t, args...)
		if got, exit := smallVerifier(t, args...); got != want || exit != wantExit {
			t.Errorf("%s: exit %d and\n%s\nwant exit %d and\n%s", c.Name, exit, got, wantExit, want)
		}
	}
}
