package git

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The modes of git diff-tree that are not those of a file or a link.
const (
	noEntry   = "000000"
	submodule = "160000"
)

// A checkout is what moving a work tree from one tree to another does to its
// paths. Git guards tracked files itself, but takes ignored ones for expendable.
type checkout struct {
	creates map[string]bool // true for a submodule, which only needs a folder
	removes map[string]bool
}

// parseCheckout reads the output of git diff-tree -r -z.
func parseCheckout(diff string) checkout {
	c := checkout{map[string]bool{}, map[string]bool{}}
	for entry := range slices.Chunk(strings.Split(diff, "\x00"), 2) {
		modes := strings.Fields(strings.TrimPrefix(entry[0], ":"))
		if len(entry) < 2 || len(modes) < 2 {
			break
		}
		from, to, path := modes[0], modes[1], filepath.FromSlash(entry[1])
		switch {
		case to == noEntry:
			c.removes[path] = true
		case from == noEntry, from == submodule:
			c.creates[path] = to == submodule
		}
	}
	return c
}

// obstacle returns an untracked file in dir that the checkout would destroy, or "".
func (c checkout) obstacle(dir string) (string, error) {
	for _, path := range slices.Sorted(maps.Keys(c.creates)) {
		isSubmodule := c.creates[path]
		at, info, err := firstOnTheWay(dir, path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case !info.IsDir():
			if !c.tracks(dir, at, info) {
				return at, nil
			}
		case !isSubmodule:
			if found, err := c.untrackedBelow(dir, at); err != nil || found != "" {
				return found, err
			}
		}
	}
	return "", nil
}

// firstOnTheWay returns the first part of path that is not a folder, or else path.
func firstOnTheWay(dir, path string) (at string, info fs.FileInfo, err error) {
	for name := range strings.SplitSeq(path, string(filepath.Separator)) {
		at = filepath.Join(at, name)
		info, err = os.Lstat(filepath.Join(dir, at))
		if err != nil || !info.IsDir() {
			break
		}
	}
	return at, info, err
}

// tracks reports whether a file is one that the checkout removes, perhaps under
// another case of its name on a file system that ignores case.
func (c checkout) tracks(dir, path string, info fs.FileInfo) bool {
	if c.removes[path] {
		return true
	}
	for removed := range c.removes {
		if strings.EqualFold(removed, path) {
			twin, err := os.Lstat(filepath.Join(dir, removed))
			return err == nil && os.SameFile(info, twin)
		}
	}
	return false
}

func (c checkout) untrackedBelow(dir, folder string) (found string, err error) {
	err = filepath.WalkDir(filepath.Join(dir, folder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path, err = filepath.Rel(dir, path)
		if err != nil || c.removes[path] {
			return err
		}
		found = path
		return fs.SkipAll
	})
	return found, err
}
