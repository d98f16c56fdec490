package launch

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// mountReadOnly gives this thread mounts of its own, in which nothing can be
// written in the home outside the lent folders. Landlock cannot say that and
// still let a program create files beside the home.
func mountReadOnly(home string, lent []string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	// What is mounted here must not show anywhere else.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	// Copies that are taken now stay writable.
	copies := map[string]int{}
	for _, path := range lent {
		info, err := os.Stat(path)
		if _, taken := copies[path]; taken || err != nil || !info.IsDir() || !within(path, home) {
			continue
		}
		fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		copies[path] = fd
	}
	if err := unix.Mount(home, home, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, home, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	for path, fd := range copies {
		if err := unix.MoveMount(fd, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return err
		}
	}
	return nil
}

// trialFolder is one that every system has, on which to see whether mounting is allowed.
const trialFolder = "/dev"

// mayMount reports whether this process has the right to mount, as root has.
var mayMount = sync.OnceValue(func() bool {
	return onOwnThread(func() error { return mountReadOnly(trialFolder, nil) }) == nil
})
