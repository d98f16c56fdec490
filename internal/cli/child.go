package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/home"
)

// runChild runs a command of the user's own, with this process's streams and
// signals, and without the passphrase. None of its output is recorded.
func (a *app) runChild(argv []string, stdoutTaken bool) error {
	child := exec.Command(argv[0], argv[1:]...) //nolint:noctx // a signal is passed on, and the command decides what it means
	child.Stdin, child.Stdout, child.Stderr = a.Stdin, a.Stdout, a.Stderr
	if stdoutTaken {
		child.Stdout = a.Stderr
	}
	child.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, home.PassphraseVariable+"=") })
	signals := make(chan os.Signal, 8)
	// One that is ignored, as under nohup, stays so for the child.
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(passedOn), signal.Ignored)...)
	defer signal.Stop(signals)
	if err := a.ctx.Err(); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- child.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case s := <-signals:
			if !fromTerminal(s) {
				_ = child.Process.Signal(s) // it fails only if the child has just ended
			}
		}
	}
}
