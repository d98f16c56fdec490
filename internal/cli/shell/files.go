package shell

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// Read returns a file, or standard input for "-", as text.
func (s *Shell) Read(path string, limit int) ([]byte, error) {
	if path == "-" {
		return textfile.ReadFrom(s.Input, "standard input", limit)
	}
	return textfile.Read(path, limit)
}

// ReadSet reads a packet, a journal or a ceremony's drafts.
func (s *Shell) ReadSet(path string) (*attest.Set, error) {
	data, err := s.Read(path, format.MaxPacket)
	if err != nil {
		return nil, err
	}
	set, err := attest.Parse(data)
	if err == nil && len(slices.Collect(set.All())) == 0 && len(format.LinesOf(set).Encode()) == 0 {
		err = attest.BadInput.Errorf("%s holds no statements: it should be an .intoto.jsonl file, with one JSON envelope a line, or else JSON that is whole", path)
	}
	return set, err
}

// Writable checks, before anything is spent, that output could go to a path
// and would destroy nothing that cannot be made again.
func (s *Shell) Writable(path string) error {
	if path == "" || path == "-" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // there is nothing to destroy, and writing will name any other fault
	case info.IsDir():
		return attest.BadInput.Errorf("%s is a folder: name a file", path)
	case !info.Mode().IsRegular():
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	start := make([]byte, 4096)
	n, _ := f.Read(start)
	if bytes.Contains(start[:n], []byte("PRIVATE KEY-----")) || bytes.HasPrefix(start, []byte("SQLite format")) || bytes.HasPrefix(start, []byte(`{"type":"urn:countersign:backup:`)) {
		return attest.BadInput.Errorf("%s is a private key, a ledger or a backup, and is never overwritten: name another file", path)
	}
	return nil
}

// Write saves a file whole or not at all, or prints it for "-".
func (s *Shell) Write(path string, data []byte) error {
	if path == "-" {
		s.Answered = true
		_, err := s.Stdout.Write(data)
		return err
	}
	if err := s.Writable(path); err != nil {
		return err
	}
	return textfile.Replace(path, data, 0o644)
}

// Deliver writes a set to a file and names that as the result, or prints it.
func (s *Shell) Deliver(path, what string, set *attest.Set) error {
	if err := s.Write(path, set.Bytes()); err != nil || path == "-" {
		return err
	}
	s.Say("Wrote the %s to %s.", what, path)
	return s.Result(map[string]string{what: path}, "")
}
