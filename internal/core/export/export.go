// Package export is the folder that an assessor is given: its layout, what
// goes with each leaf of the log, and how to read it. docs/export-format.md
// specifies it. Nothing here checks a signature.
package export

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// What an export holds.
const (
	CoverFile     = "export.json"
	JournalFile   = "journal.jsonl"
	LogFile       = "log.jsonl"
	StatementsDir = "statements"
	EvidenceDir   = "evidence"
)

// Kind names an export in its cover's type.
const Kind format.Kind = "export"

// PartSize is how many leaves share a file of statements. Each file stands
// alone with the journal, so files are checked side by side and then forgotten.
const PartSize = 256

// PartFile names the file for the leaves that begin at an index.
func PartFile(first int64) string { return fmt.Sprintf("%s/%012d.jsonl", StatementsDir, first) }

// EvidenceFile names the file that holds an original attestation.
func EvidenceFile(digest attest.ID) string { return EvidenceDir + "/" + digest.Hex() }

// A Period is a half-open span of the log's own time. A zero end is open.
type Period struct {
	From format.Time `json:"from,omitzero"`
	To   format.Time `json:"to,omitzero"`
}

// Holds reports whether t is in the period.
func (p Period) Holds(t format.Time) bool { return p.From <= t && !p.Over(t) }

// Over reports whether t is after the period.
func (p Period) Over(t format.Time) bool { return p.To != 0 && t >= p.To }

// A Cover says what an export claims to be.
type Cover struct {
	Type string `json:"type"`
	Period
	// Opening is the state that the log had left by From, as far as the period
	// reads it. It is the exporter's word.
	Opening map[string]string `json:"opening,omitempty"`
}

// A Folder is an export that is being read.
type Folder struct {
	Cover
	files  fs.FS
	dir    string // where in files the cover is
	recent cache
}

// Open reads the cover of the export that is at the top of files, or one level down.
func Open(files fs.FS) (*Folder, error) {
	dir, err := locate(files)
	if err != nil {
		return nil, err
	}
	f := &Folder{files: files, dir: dir}
	for _, name := range []string{StatementsDir, EvidenceDir} {
		if info, err := fs.Lstat(files, f.path(name)); err == nil && !info.IsDir() {
			return nil, attest.BadInput.Errorf("%s is not an ordinary folder, and no link is followed", f.path(name))
		}
	}
	data, err := f.text(f.path(CoverFile))
	if err != nil {
		return nil, err
	}
	var stated struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(data, &stated) == nil && format.KindOfType(stated.Type) == Kind && stated.Type != Kind.Type() {
		return nil, attest.Unsupported.Errorf("the export has the type %.60q: use a newer release", stated.Type)
	}
	switch err := json.Unmarshal(data, &f.Cover, json.RejectUnknownMembers(true)); {
	case err != nil:
		return nil, attest.BadInput.Errorf("%s is damaged: %v", CoverFile, err)
	case f.Type != Kind.Type() || f.Over(f.From) || f.From == 0 && len(f.Opening) > 0:
		return nil, attest.BadInput.Errorf("%s is damaged: it needs the type %s, a period that ends after it starts, and no opening state unless it has a start", CoverFile, Kind.Type())
	}
	return f, nil
}

// locate returns the one folder that holds a cover.
func locate(files fs.FS) (string, error) {
	if _, err := fs.Lstat(files, CoverFile); !errors.Is(err, fs.ErrNotExist) {
		return ".", err
	}
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return "", err
	}
	var found []string
	for _, d := range entries {
		if !d.IsDir() {
			continue
		}
		if _, err := fs.Lstat(files, path.Join(d.Name(), CoverFile)); err == nil {
			found = append(found, d.Name())
		}
	}
	switch len(found) {
	case 0:
		return "", attest.BadInput.Errorf("it has no %s, at the top or one level down, so it is not a whole export: name the folder that holds that file, or ask for the export again", CoverFile)
	case 1:
		return found[0], nil
	}
	return "", attest.BadInput.Errorf("it holds %d exports, such as %q and %q: unpack it if it is a zip, and name one folder at a time", len(found), found[0], found[1])
}

// path returns where one of the export's own files is.
func (f *Folder) path(name string) string { return path.Join(f.dir, name) }

// Evidence returns the file that is kept under a digest, or nil. It does not
// check that the digest is the file's.
func (f *Folder) Evidence(digest attest.ID) []byte {
	data, _ := f.read(f.path(EvidenceFile(digest)), format.MaxAttestation) // its reader reports it as missing
	return data
}
