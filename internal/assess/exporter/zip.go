package exporter

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/zipped"
	"github.com/countersign/countersign/internal/text/textfile"
)

// WriteZip is [Write] to a new zip, which holds one folder of the same name.
func WriteZip(ctx context.Context, source Source, file string, o Options) (*Summary, error) {
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(err, attest.BadInput.Errorf("%s is in use, and an export overwrites nothing: name a new file", file))
	}
	draft, err := draftBeside(file)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	name := cmp.Or(strings.Trim(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)), "."), "export")
	summary, err := Write(ctx, source, filepath.Join(draft, name), o)
	if err != nil {
		return nil, err
	}
	return summary, textfile.CreateWith(file, 0o644, func(f *os.File) error { return pack(ctx, f, os.DirFS(draft)) })
}

// pack writes a zip, and makes sure that an audit would open it.
func pack(ctx context.Context, f *os.File, files fs.FS) error {
	z := zip.NewWriter(f)
	if err := z.AddFS(files); err != nil {
		return err
	}
	if err := z.Close(); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if _, err := zipped.Open(ctx, f, info.Size()); err != nil {
		return fmt.Errorf("an audit would refuse this zip, so use --dir: %w", err)
	}
	return nil
}
