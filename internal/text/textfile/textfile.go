// Package textfile reads the files that people save, and writes ours so that
// a crash leaves either the old content or the new.
package textfile

import (
	"cmp"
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
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > int64(limit) {
		return nil, format.OverLimit(path, limit, "bytes")
	}
	return ReadFrom(f, path, limit)
}

// NewReader returns a stream as UTF-8, for one that is too long to hold.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadFrom is [Read] for a stream. The name is for messages.
func ReadFrom(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(NewReader(r), int64(limit)+1))
	if len(data) > limit {
		return nil, format.OverLimit(name, limit, "bytes")
	}
	return data, err
}

// Replace durably writes a file, whole or not at all.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return ReplaceWith(path, mode, content(data))
}

// ReplaceWith is [Replace] for what fill writes.
func ReplaceWith(path string, mode fs.FileMode, fill func(*os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, mode) // a device or a pipe must not be renamed over
		if err != nil {
			return err
		}
		return cmp.Or(fill(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // nor must a link, such as /dev/stdout
	}
	return write(path, mode, fill, os.Rename)
}

// Swap is [Replace] without waiting for the disk, so a power cut may leave the
// file as it was, or empty.
func Swap(path string, data []byte, mode fs.FileMode) error {
	next := filepath.Join(filepath.Dir(path), ".countersign-"+format.Nonce())
	err := os.WriteFile(next, data, mode)
	if err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		_ = os.Remove(next)
	}
	return err
}

// Create is [Replace], but fails with [fs.ErrExist] if there is such a file.
func Create(path string, data []byte, mode fs.FileMode) error {
	return CreateWith(path, mode, content(data))
}

// CreateWith is [Create] for what fill writes to a temporary file.
func CreateWith(path string, mode fs.FileMode, fill func(*os.File) error) error {
	return write(path, mode, fill, os.Link)
}

func content(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

func write(path string, mode fs.FileMode, fill func(*os.File) error, install func(from, to string) error) (err error) {
	defer func() {
		switch err.(type) { //nolint:errorlint // those of package os, and not what fill wrapped
		case *fs.PathError, *os.LinkError:
			err = &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)} // and not the temporary name
		}
	}()
	f, err := os.CreateTemp(filepath.Dir(path), ".countersign-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := fill(f); err != nil {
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
