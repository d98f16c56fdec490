package artifact

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// FoldersArgument tells a gateway where the actor has the files of a set.
const FoldersArgument = "artifact_folders"

// Set returns the files to publish, and the folders that their names start
// from. A file is called by its own name, and one in a folder by its path there.
func (r Reader) Set(ctx context.Context, paths ...string) (files []format.File, folders []string, _ error) {
	seen := map[string]bool{}
	for _, given := range paths {
		folder, err := filepath.Abs(given)
		if err != nil {
			return nil, nil, err
		}
		entries, err := r.list(given)
		if err != nil {
			return nil, nil, err
		}
		if entries[0].name == "." {
			folder, entries[0].name = filepath.Dir(folder), filepath.Base(folder)
		}
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
		for _, e := range entries {
			path := filepath.Join(folder, e.name)
			if seen[path] {
				continue
			}
			seen[path] = true
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() {
				return nil, nil, attest.BadInput.Errorf("%s is not a file or a link to one, so it cannot be published: remove it, or publish an archive", path)
			}
			digest, err := r.ID(ctx, path)
			if err != nil {
				return nil, nil, err
			}
			files = append(files, format.File{Name: e.name, Size: info.Size(), Digest: digest})
		}
	}
	return files, folders, nil
}
