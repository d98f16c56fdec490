package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/zipped"
)

// openExport returns the files of a folder or a zip, which can be read until done is called.
func (p Program) openExport(path string) (files fs.FS, done func(), _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if info.IsDir() {
		return os.DirFS(path), func() {}, nil
	}
	if !info.Mode().IsRegular() {
		return nil, nil, attest.BadInput.Errorf("%s is neither a folder nor an ordinary file: save the zip first", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = f.Close() }
	files, err = zipped.Open(p.Context, f, info.Size())
	if errors.Is(err, zipped.ErrNotZip) {
		err = fmt.Errorf("%w: give an export's folder or its whole zip, or check one packet with `%s`", err, p.VerifyName)
	}
	if err != nil {
		done()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return files, done, nil
}

// notOver refuses to write a result over the export, which may be the only copy.
func notOver(export string, outputs ...string) error {
	in, err := os.Stat(export)
	if err != nil {
		return err
	}
	for _, path := range outputs {
		if out, err := os.Stat(path); err == nil && os.SameFile(in, out) {
			return attest.BadInput.Errorf("%s is the export itself, and is never overwritten: name another file", path)
		}
	}
	return nil
}
