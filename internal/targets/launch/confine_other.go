//go:build !linux

package launch

func hasLandlock() bool { return false }

// confine has nothing to add: [Options.Ready] has insisted on another user, or on the operator's word.
func confine(_ *Process, _ []string, start func() error) error { return start() }
