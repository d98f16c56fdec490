package artifact

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shibumi/go-pathspec"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Files returns each file that is named, and each that is in a folder that is.
func (r Reader) Files(ctx context.Context, paths ...string) (all []format.Resource, _ error) {
	seen := map[string]bool{}
	for _, given := range paths {
		names, err := r.list(given)
		if err != nil {
			return nil, err
		}
		for _, inside := range names {
			file, name := filepath.Join(given, inside), path.Join(nameOf(given), inside)
			if seen[file] {
				continue
			}
			seen[file] = true
			if !utf8.ValidString(name) {
				return nil, attest.BadInput.Errorf("the name %q is not UTF-8, which a statement cannot hold: rename or exclude the file", name)
			}
			digest, err := r.Digests(ctx, file, "sha256")
			if err != nil {
				return nil, err
			}
			all = append(all, format.Resource{Name: name, Digest: digest})
		}
	}
	return all, nil
}

// Folders returns one digest for each folder's names and contents: in-toto's
// dirHash, which is that of a Go module.
func (r Reader) Folders(ctx context.Context, dirs ...string) ([]format.Resource, error) {
	all := make([]format.Resource, len(dirs))
	for i, dir := range dirs {
		var err error
		if all[i], err = r.folder(ctx, dir); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r Reader) folder(ctx context.Context, dir string) (format.Resource, error) {
	names, err := r.list(dir)
	if err != nil {
		return format.Resource{}, err
	}
	if names[0] == "." {
		return format.Resource{}, attest.BadInput.Errorf("%s is a file: name a folder", dir)
	}
	sum, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return r.open(ctx, filepath.Join(dir, name)) })
	if err != nil {
		return format.Resource{}, err
	}
	digest, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(sum, "h1:"))
	return format.Resource{Name: nameOf(dir), Digest: map[string]string{"dirHash": hex.EncodeToString(digest)}}, err
}

// nameOf keeps the layout of the signer's machine out of a statement.
func nameOf(given string) string {
	if !filepath.IsLocal(given) {
		given = filepath.Base(given)
	}
	return filepath.ToSlash(filepath.Clean(given))
}

// list returns the files in a folder, or "." for a file. As in in-toto, a link
// to a file counts as that file, and a link to a folder is not followed.
func (r Reader) list(given string) (names []string, _ error) {
	if info, err := os.Stat(given); err != nil || !info.IsDir() {
		return []string{"."}, err
	}
	var skipped []fs.FileInfo
	for _, skip := range r.Skip {
		if info, err := os.Stat(skip); err == nil {
			skipped = append(skipped, info)
		}
	}
	root := given + string(filepath.Separator) // which follows a link that is itself named
	err := filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		name, _ := filepath.Rel(given, file) // the one is inside the other
		excluded, err := pathspec.GitIgnore(r.Exclude, path.Join(nameOf(given), filepath.ToSlash(name)))
		if err != nil {
			return attest.BadInput.Errorf("a pattern to exclude cannot be read: %v", err)
		}
		var info fs.FileInfo
		excluded = excluded || d.Name() == ".git"
		if !excluded {
			if info, err = os.Stat(file); err != nil {
				return err
			}
			excluded = slices.ContainsFunc(skipped, func(skip fs.FileInfo) bool { return os.SameFile(skip, info) })
		}
		if excluded && d.IsDir() {
			return fs.SkipDir
		} else if !excluded && info.Mode().IsRegular() {
			names = append(names, filepath.ToSlash(name))
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = attest.BadInput.Errorf("%s holds no files", given)
	}
	return names, err
}
