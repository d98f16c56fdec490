//go:build unix

package launch

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// An account is a user that a program runs as. Nil stands for this process's own.
type account syscall.Credential

func lookup(name string) (*account, error) {
	u, err := user.Lookup(name)
	if err != nil {
		u, _ = user.LookupId(name)
		if u == nil {
			return nil, err
		}
	}
	groups, _ := u.GroupIds() // without them it only has fewer rights
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	if int(ids[0]) == os.Geteuid() {
		return nil, errors.New("that is the account which holds the keys, so name another")
	}
	return &account{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// isStranger reports whether the modes of the home's files keep the account out.
func (a *account) isStranger(home string) bool {
	info, err := os.Stat(home)
	return a != nil && a.Uid != 0 && err == nil && info.Sys().(*syscall.Stat_t).Uid != a.Uid
}

func (a *account) assume(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: (*syscall.Credential)(a)}
}

// own gives the account a private folder and all in it. The folder goes last,
// so that the account can put no link in the way.
func (a *account) own(dir string) error {
	if a == nil {
		return nil
	}
	var paths []string
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	for _, path := range slices.Backward(paths) {
		err = errors.Join(err, os.Lchown(path, int(a.Uid), int(a.Gid)))
	}
	return err
}
