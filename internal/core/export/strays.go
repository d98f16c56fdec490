package export

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Stray is a file or folder that came with an export and has no place in it.
// Nothing in one counts for the export, but it may count against it.
type Stray struct {
	Name string
	Err  error // why it cannot be passed over, or nil
}

// Strays returns what has no place in an export whose log is whole and of this
// size, and whose actions need the attestations that are wanted.
func (f *Folder) Strays(ctx context.Context, journal *Bundle, size int64, wanted func(attest.ID) bool) ([]Stray, error) {
	var strays []Stray
	var told []tale
	folders := []string{".", f.dir, f.path(StatementsDir), f.path(EvidenceDir)}
	err := fs.WalkDir(f.files, ".", func(name string, d fs.DirEntry, err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if slices.Contains(folders, name) {
			return err
		}
		if err != nil {
			return fs.SkipDir // a stray folder that may not be listed, such as a drive's own
		}
		switch ours, needed := f.place(name, size, wanted); {
		case needed && !d.Type().IsRegular():
			return notOrdinary(name)
		case needed:
			return nil
		case ours:
			strays = append(strays, Stray{name, attest.ExportPadded.Errorf("%s is named as a part of the export, and no entry of the log accounts for it", name)})
			return nil
		}
		if slices.Contains(folders, path.Dir(name)) {
			strays = append(strays, Stray{Name: name})
		}
		if d.IsDir() {
			return nil
		}
		t, err := f.hear(name, d)
		// macOS keeps the attributes of log.jsonl in ._log.jsonl.
		if err != nil && strings.EqualFold(path.Ext(name), ".jsonl") && !strings.HasPrefix(d.Name(), "._") {
			strays = append(strays, Stray{name, attest.ExportIncomplete.Errorf("%s is named like evidence and cannot be read (%v): move it away, and check it by itself", name, err)})
		}
		if len(t.logged)+len(t.heads) > 0 {
			told = append(told, t)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	news, err := f.news(told, journal)
	return append(strays, news...), err
}

// place reports whether a file is named as an exporter names them, and whether this export needs it.
func (f *Folder) place(name string, size int64, wanted func(attest.ID) bool) (ours, needed bool) {
	base := path.Base(name)
	if first, _ := strconv.ParseInt(strings.TrimSuffix(base, ".jsonl"), 10, 64); name == f.path(PartFile(first)) {
		return true, first%PartSize == 0 && 0 <= first && first < size
	}
	if digest, err := format.ParseID("sha256:" + base); err == nil && name == f.path(EvidenceFile(digest)) {
		return true, wanted(digest)
	}
	ours = name == f.path(CoverFile) || name == f.path(JournalFile) || name == f.path(LogFile)
	return ours, ours
}

// A tale is what a stray file says has happened. Its signatures are not checked,
// since it can only keep a verdict from being valid.
type tale struct {
	name   string
	logged []format.Leaf // with no time
	heads  []*format.Head
}

// loggedKinds are the statements that an audit would have judged, had the log held them.
var loggedKinds = []format.Kind{format.KindChange, format.KindDecision, format.KindClaim, format.KindManifest, format.KindHistory}

func (f *Folder) hear(name string, d fs.DirEntry) (tale, error) {
	t := tale{name: name}
	if !d.Type().IsRegular() {
		return t, errors.New("it is not an ordinary file")
	}
	if err := f.startsAsText(name); err != nil {
		return t, err
	}
	data, err := f.text(name)
	if err != nil {
		return t, err
	}
	set, err := attest.Parse(data)
	if err != nil {
		return t, err
	}
	for e := range set.All() {
		if head, ok := format.PredicateOf(e).(*format.Head); ok {
			t.heads = append(t.heads, head)
		} else if kind := format.KindOf(e); slices.Contains(loggedKinds, kind) {
			t.logged = append(t.logged, format.Leaf{ID: e.ID(), Kind: kind})
		}
	}
	return t, nil
}

// startsAsText saves reading the whole of a picture or a workbook.
func (f *Folder) startsAsText(name string) error {
	file, err := f.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 512))
	if bytes.IndexByte(start, 0) >= 0 {
		return errors.New("it is not UTF-8 text")
	}
	return err
}

// news returns the files that tell of something which the export does not hold.
func (f *Folder) news(told []tale, journal *Bundle) (strays []Stray, _ error) {
	if len(told) == 0 {
		return nil, nil
	}
	absent := map[attest.ID]bool{}
	for _, t := range told {
		for _, leaf := range t.logged {
			absent[leaf.ID] = true
		}
	}
	var tree hashes
	for p := range f.Parts() {
		if p.Err != nil {
			return nil, p.Err
		}
		if err := tree.add(p); err != nil {
			return nil, err
		}
		for _, leaf := range p.Leaves {
			delete(absent, leaf.ID)
		}
	}
	for _, t := range told {
		if what := t.news(absent, &tree, journal); what != "" {
			strays = append(strays, Stray{t.name, attest.ExportIncomplete.Errorf(
				"%s is no part of the export, and holds %s: ask for a new export, or move the file away and check it by itself", t.name, what)})
		}
	}
	return strays, nil
}

func (t tale) news(absent map[attest.ID]bool, tree *hashes, journal *Bundle) string {
	for _, head := range t.heads {
		if format.LinesOf(journal.Set).Get(head.Journal.Hash) == nil {
			return "a later or different journal, which may revoke what the export relies on"
		}
		if log := head.Checkpoint; 0 < log.Size && log.Size <= tree.size {
			if hash, err := tlog.TreeHash(log.Size, tree); err != nil || hash != log.Hash {
				return "the head of a different log"
			}
		}
	}
	for _, leaf := range t.logged {
		if absent[leaf.ID] {
			return string(leaf.Kind) + " " + leaf.ID.Short() + ", which is not in the log"
		}
	}
	return ""
}
