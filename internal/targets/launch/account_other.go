//go:build !unix

package launch

import (
	"errors"
	"os/exec"
)

// An account is always nil here, which stands for this process's own.
type account struct{}

func lookup(string) (*account, error) {
	return nil, errors.New("this system cannot start a program as another user")
}

func (*account) isStranger(string) bool { return false }
func (*account) assume(*exec.Cmd)       {}
func (*account) own(string) error       { return nil }
