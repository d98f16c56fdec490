package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// landlockVersion is below 1 if the kernel has no Landlock, or has it off.
func landlockVersion() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version)
}

func hasLandlock() bool { return landlockVersion() > 0 }

// hide takes away the right to read the home's files, and to link or move them
// out. Landlock can only allow, and a right on a folder holds of all below it.
// So the right goes to every entry of each folder above the home, but the one
// that leads there. So does the right to move a folder, with which the home
// could be set aside for another.
func hide(home string, lent []string) error {
	r := ruleset{rights: unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR}
	if landlockVersion() > 1 { // before that, nothing can be moved between folders
		r.rights |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: r.rights}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	r.fd = fd
	defer unix.Close(int(fd))
	for _, dir := range append(above(home), home) {
		var stat unix.Stat_t
		if err := unix.Stat(dir, &stat); err != nil {
			return err
		}
		r.closed = append(r.closed, stat)
	}
	for _, dir := range above(home) {
		entries, _ := os.ReadDir(dir) // what cannot be listed stays closed
		for _, entry := range entries {
			r.allow(filepath.Join(dir, entry.Name()), false)
		}
	}
	for _, path := range lent {
		r.allow(path, true)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

type ruleset struct {
	fd     uintptr
	rights uint64
	closed []unix.Stat_t // the home and the folders above it, under whatever name
}

// allow follows no link, since one may lead into the home. Whatever fails here
// leaves the path closed.
func (r ruleset) allow(path string, lent bool) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if lent && isElsewhere(fd, path) {
		return
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || slices.ContainsFunc(r.closed, func(s unix.Stat_t) bool { return s.Dev == stat.Dev && s.Ino == stat.Ino }) {
		return
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: r.rights, Parent_fd: int32(fd)}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rule.Allowed_access = unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}

// isElsewhere reports whether a folder on the way to an open file has become a
// link since its path was resolved. No program can do that to a folder above the home.
func isElsewhere(fd int, path string) bool {
	opened, err := os.Readlink(fmt.Sprint("/proc/thread-self/fd/", fd))
	return err == nil && opened != path
}
