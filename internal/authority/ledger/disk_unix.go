//go:build linux || darwin || freebsd

package ledger

import "golang.org/x/sys/unix"

//nolint:unconvert,gosec // the types differ between systems, and no disk overflows them
func diskSpace(dir string) (free, size int64, err error) {
	var s unix.Statfs_t
	err = unix.Statfs(dir, &s)
	return int64(s.Bavail) * int64(s.Bsize), int64(s.Blocks) * int64(s.Bsize), err
}
