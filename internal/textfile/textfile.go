// Package textfile reads the files that people save, and writes ours so that
// a crash leaves either the old content or the new.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/countersign/countersign/internal/format"
)

// Read returns a file as UTF-8, if it is no longer than limit.
func Read(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadFrom(f, path, limit)
}

// ReadFrom is [Read] for a stream. The name is for messages.
func ReadFrom(r io.Reader, name string, limit int) ([]byte, error) {
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, int64(limit)+1))
	if len(data) > limit {
		return nil, format.OverLimit(name, limit, "bytes")
	}
	return data, err
}

// Replace durably writes a file, whole or not at all.
func Replace(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, mode) // a device or a pipe must not be renamed over
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // nor must a link, such as /dev/stdout
	}
	return write(path, data, mode, os.Rename)
}

// Create is [Replace], but fails with [fs.ErrExist] if there is such a file.
func Create(path string, data []byte, mode fs.FileMode) error {
	return write(path, data, mode, os.Link)
}

func write(path string, data []byte, mode fs.FileMode, install func(from, to string) error) (err error) {
	defer func() {
		if cause := errors.Unwrap(err); cause != nil {
			err = &fs.PathError{Op: "write", Path: path, Err: cause} // and not the temporary name
		}
	}()
	f, err := os.CreateTemp(filepath.Dir(path), ".countersign-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := errors.Join(f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := install(f.Name(), path); err != nil || runtime.GOOS == "windows" {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
