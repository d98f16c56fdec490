//go:build !linux

package launch

import "os/exec"

func hasLandlock() bool { return false }

// confine has nothing to add: only another user keeps a program from the home here.
func confine(_ *Process, _ *exec.Cmd, start func() error, _ []string) error { return start() }
