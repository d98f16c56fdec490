package artifact

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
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

// An entry is a file, or a link, by its path in a folder.
type entry struct {
	name string
	link string // where it points, if it is a link that leads to no file
}

// Files returns each file that is named, and each file and link in a folder that is.
func (r Reader) Files(ctx context.Context, paths ...string) (all []format.Resource, _ error) {
	seen := map[string]bool{}
	for _, given := range paths {
		entries, err := r.list(given)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			file, name := filepath.Join(given, e.name), path.Join(nameOf(given), e.name)
			if seen[file] {
				continue
			}
			seen[file] = true
			if !utf8.ValidString(name) {
				return nil, attest.BadInput.Errorf("the name %q is not UTF-8, which a statement cannot hold: rename or exclude the file", name)
			}
			digest := map[string]string{"symlink": format.Sum([]byte(e.link)).Hex()}
			if e.link == "" {
				if digest, err = r.Digests(ctx, file, "sha256"); err != nil {
					return nil, err
				}
			}
			all = append(all, format.Resource{Name: name, Digest: digest})
		}
	}
	return all, nil
}

// Folders returns one digest for each folder's names and contents: in-toto's
// dirHash, which is that of a Go module. A file among them has its SHA-256.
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
	entries, err := r.list(dir)
	if err != nil {
		return format.Resource{}, err
	}
	if entries[0].name == "." {
		digest, err := r.Digests(ctx, dir, "sha256")
		return format.Resource{Name: nameOf(dir), Digest: digest}, err
	}
	var names []string
	links := map[string]string{}
	for _, e := range entries {
		if e.link != "" {
			e.name += "/" // which no file's name ends in
			links[e.name] = e.link
		}
		names = append(names, e.name)
	}
	sum, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) {
		if link, ok := links[name]; ok {
			return io.NopCloser(strings.NewReader(link)), nil
		}
		return r.open(ctx, filepath.Join(dir, name))
	})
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

// list returns what is in a folder, or "." for a file. As in in-toto, a link to
// a file counts as that file. Any other counts as itself, and is not followed.
func (r Reader) list(given string) (entries []entry, _ error) {
	if info, err := os.Stat(given); err != nil || !info.IsDir() {
		return []entry{{name: "."}}, err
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
		info, err := os.Stat(file)
		excluded = excluded || d.Name() == ".git" || err == nil && slices.ContainsFunc(skipped, func(skip fs.FileInfo) bool { return os.SameFile(skip, info) })
		e := entry{name: filepath.ToSlash(name)}
		switch {
		case excluded && d.IsDir():
			return fs.SkipDir
		case excluded:
			return nil
		case err == nil && info.Mode().IsRegular():
		case d.Type() == fs.ModeSymlink && !errors.Is(err, fs.ErrPermission):
			e.link, err = os.Readlink(file)
		default:
			return err
		}
		entries = append(entries, e)
		return err
	})
	if err == nil && len(entries) == 0 {
		err = attest.BadInput.Errorf("%s holds no files", given)
	}
	return entries, err
}
