package agent

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/countersign/countersign/attest"
)

// HostFailed is the reason with which a call that the host says failed is recorded.
const HostFailed attest.Reason = "host_failed"

// exitPrefix begins the reason of a command that failed, which ends in its status.
const exitPrefix = "exit_"

// Exited returns the reason with which a command that failed is recorded. As in
// a shell, the status after a signal is 128 and the signal's number.
func Exited(p *os.ProcessState) attest.Reason {
	status := p.ExitCode()
	if wait, ok := p.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return attest.Reason(exitPrefix + strconv.Itoa(status))
}

// ExitStatus returns the status in a reason that [Exited] gave.
func ExitStatus(r attest.Reason) (status int, ok bool) {
	digits, ok := strings.CutPrefix(string(r), exitPrefix)
	status, err := strconv.Atoi(digits)
	return status, ok && err == nil
}
