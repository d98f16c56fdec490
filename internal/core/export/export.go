// Package export is the folder that an assessor is given: its layout, what
// goes with each leaf of the log, and how to read it. docs/export-format.md
// specifies it. Nothing here checks a signature.
package export

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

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
	recent cache
}

// Open reads an export's cover.
func Open(files fs.FS) (*Folder, error) {
	f := &Folder{files: files}
	data, err := f.text(CoverFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, attest.BadInput.Errorf("it has no %s, so it is not a whole export: make one with `countersign export --dir`", CoverFile)
	} else if err != nil {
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

// Strays returns the files that have no place in an export of a log of this
// size, or that hold an attestation which is not among those wanted.
func (f *Folder) Strays(size int64, wanted func(attest.ID) bool) (strays []string, _ error) {
	err := fs.WalkDir(f.files, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".", CoverFile, JournalFile, LogFile, StatementsDir, EvidenceDir}, name):
			return nil
		}
		first, _ := strconv.ParseInt(strings.TrimSuffix(d.Name(), ".jsonl"), 10, 64)
		digest := attest.ID("sha256:" + d.Name())
		if name == PartFile(first) && first%PartSize == 0 && 0 <= first && first < size || name == EvidenceFile(digest) && wanted(digest) {
			return nil
		}
		strays = append(strays, name)
		if d.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return strays, err
}

// Evidence returns the file that is kept under a digest, or nil. It does not
// check that the digest is the file's.
func (f *Folder) Evidence(digest attest.ID) []byte {
	data, _ := f.read(EvidenceFile(digest), format.MaxAttestation) // its reader reports it as missing
	return data
}
