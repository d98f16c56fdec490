package launch

import (
	"fmt"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// confine uses the most that the system allows. A program with an account of
// its own needs no namespace, since the modes of the home's files keep it out.
func confine(p *Process, cmd *exec.Cmd, start func() error, lent []string) error {
	hidden := p.home != "" && canConfine()
	readOnly := hidden && !p.Trusted
	if readOnly && p.account == nil && !mayMount() && mayEnterNamespace() {
		return startInNamespace(cmd, start, p.home, lent)
	}
	readOnly = readOnly && mayMount()
	return onOwnThread(func() error {
		if err := prepareThread(p, lent, hidden, readOnly); err != nil {
			return fmt.Errorf("cannot confine it: %w", err)
		}
		return start()
	})
}

// onOwnThread runs fn on a thread whose children inherit what fn does to it. The
// thread is never unlocked, so it ends with its goroutine and runs nothing else.
func onOwnThread(fn func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- fn()
	}()
	return <-done
}

func prepareThread(p *Process, lent []string, hidden, readOnly bool) error {
	if p.account != nil {
		// It must not inherit the right by which its user was changed.
		if err := clearAmbientCapabilities(); err != nil {
			return err
		}
	}
	if !hidden {
		return nil
	}
	if readOnly {
		if err := mountReadOnly(p.home, lent); err != nil {
			return err
		}
	}
	return restrictThread(p.home, lent)
}

func clearAmbientCapabilities() error {
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}

// restrictThread hides the home, for good.
func restrictThread(home string, lent []string) error {
	// Landlock keeps a program from the memory and environment of every thread
	// but this one, which shares its rules. This closes that one too.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := hide(home, lent); err != nil {
		return err
	}
	return dropCapabilities()
}

// dropCapabilities gives up those by which root reads memory or files behind Landlock's back, or undoes a mount.
func dropCapabilities() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	for _, c := range []int{
		unix.CAP_SYS_PTRACE, unix.CAP_SYS_ADMIN, unix.CAP_PERFMON, unix.CAP_BPF,
		unix.CAP_SYS_RAWIO, unix.CAP_SYS_MODULE, unix.CAP_MKNOD, unix.CAP_DAC_READ_SEARCH,
	} {
		set, bit := &sets[c/32], uint32(1)<<(c%32)
		set.Effective, set.Permitted, set.Inheritable = set.Effective&^bit, set.Permitted&^bit, set.Inheritable&^bit
	}
	return unix.Capset(&header, &sets[0])
}
