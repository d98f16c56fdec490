// Package artifact gives files and folders their digests. Every file
// is read as a stream, so its size costs time and no memory.
package artifact

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"os"

	"github.com/countersign/countersign/attest"
)

var algorithms = map[string]func() hash.Hash{"sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}

// A Reader reads artifacts.
type Reader struct {
	// Progress, if set, is told how much of a file has been read, and lastly
	// that all of it has.
	Progress func(path string, done, size int64)
	// Exclude holds gitignore patterns for what a folder's files leave out.
	Exclude []string
	// Skip holds files and folders that they leave out too.
	Skip []string
}

// ID returns a file's SHA-256.
func (r Reader) ID(ctx context.Context, path string) (attest.ID, error) {
	digests, err := r.Digests(ctx, path, "sha256")
	if err != nil {
		return "", err
	}
	return attest.ParseID("sha256:" + digests["sha256"])
}

// Digests reads a file once, and returns its digest in hex under each of the
// algorithms that is one of SHA-2's.
func (r Reader) Digests(ctx context.Context, path string, names ...string) (map[string]string, error) {
	f, err := r.open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hashes := map[string]hash.Hash{}
	var writers []io.Writer
	for _, name := range names {
		if start := algorithms[name]; start != nil && hashes[name] == nil {
			hashes[name] = start()
			writers = append(writers, hashes[name])
		}
	}
	if _, err := io.Copy(io.MultiWriter(writers...), f); err != nil {
		return nil, err
	}
	digests := map[string]string{}
	for name, h := range hashes {
		digests[name] = hex.EncodeToString(h.Sum(nil))
	}
	return digests, nil
}

// A stream is a file that reports its progress, and stops with its context.
type stream struct {
	ctx        context.Context
	file       *os.File
	done, size int64
	progress   func(path string, done, size int64)
}

func (r Reader) open(ctx context.Context, path string) (io.ReadCloser, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, attest.BadInput.Errorf("%s is a folder: name a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &stream{ctx: ctx, file: f, size: info.Size(), progress: r.Progress}, nil
}

func (s *stream) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.file.Read(p)
	s.done += int64(n)
	s.report(min(s.done, s.size))
	return n, err
}

func (s *stream) Close() error {
	s.report(s.size)
	return s.file.Close()
}

func (s *stream) report(done int64) {
	if s.progress != nil {
		s.progress(s.file.Name(), done, s.size)
	}
}
