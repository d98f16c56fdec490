package launch

import (
	"os"
	"path/filepath"
	"slices"
)

// within reports whether a path is a folder or lies below it, once links are followed.
func within(path, folder string) bool {
	outer, err := os.Stat(folder)
	if err != nil || path == "" {
		return false
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return false
	}
	return slices.ContainsFunc(append(above(path), path), func(dir string) bool {
		info, err := os.Stat(dir)
		return err == nil && os.SameFile(info, outer)
	})
}

// above returns the folders that hold a path, the nearest first.
func above(path string) (folders []string) {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		folders = append(folders, parent)
	}
	return folders
}

// staysIn reports whether a path begins in a folder, and no link takes it out on the way.
func staysIn(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	if err != nil {
		return false
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return false
	}
	defer root.Close()
	_, err = root.Stat(rest)
	return err == nil
}
