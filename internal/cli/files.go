package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// read returns a file, or standard input for "-", as text.
func (a *app) read(path string, limit int) ([]byte, error) {
	if path == "-" {
		return textfile.ReadFrom(a.answers, "standard input", limit)
	}
	return textfile.Read(path, limit)
}

// readSet reads a packet, a journal or a ceremony's drafts.
func (a *app) readSet(path string) (*attest.Set, error) {
	data, err := a.read(path, format.MaxPacket)
	if err != nil {
		return nil, err
	}
	set, err := attest.Parse(data)
	if err == nil && len(slices.Collect(set.All())) == 0 && len(format.LinesOf(set).Encode()) == 0 {
		err = attest.BadInput.Errorf("%s holds no statements: it should be an .intoto.jsonl file, with one JSON envelope a line, or else JSON that is whole", path)
	}
	return set, err
}

// writable checks, before anything is spent, that output could go to a path
// and would destroy nothing that cannot be made again.
func (a *app) writable(path string) error {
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

// write saves a file whole or not at all, or prints it for "-".
func (a *app) write(path string, data []byte) error {
	if path == "-" {
		a.answered = true
		_, err := a.Stdout.Write(data)
		return err
	}
	if err := a.writable(path); err != nil {
		return err
	}
	return textfile.Replace(path, data, 0o644)
}

// deliver writes a set to a file and names that as the result, or prints it.
func (a *app) deliver(path, what string, set *attest.Set) error {
	if err := a.write(path, set.Bytes()); err != nil || path == "-" {
		return err
	}
	a.say("Wrote the %s to %s.", what, path)
	return a.result(map[string]string{what: path}, "")
}
