package audittest_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

// appleDouble begins each file in which macOS keeps another's attributes.
const appleDouble = "\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        "

// zipOf packs files under the names that a function gives each. Only the first has its content.
func zipOf(t *testing.T, files fstest.MapFS, unix bool, names func(string) []string) string {
	t.Helper()
	var out bytes.Buffer
	z, seen := zip.NewWriter(&out), map[string]bool{}
	for _, original := range slices.Sorted(maps.Keys(files)) {
		for i, name := range names(original) {
			if seen[name] {
				continue
			}
			seen[name] = true
			h, data := &zip.FileHeader{Name: name, Method: zip.Deflate}, files[original].Data
			if i > 0 {
				data = []byte(appleDouble)
			}
			if strings.HasSuffix(name, "/") || strings.HasSuffix(name, `\`) {
				data = nil
			} else if unix {
				h.SetMode(0o644)
			}
			w, err := z.CreateHeader(h)
			must(t, err)
			_, err = w.Write(data)
			must(t, err)
		}
	}
	must(t, z.Close())
	file := filepath.Join(t.TempDir(), "q1.zip")
	must(t, os.WriteFile(file, out.Bytes(), 0o600))
	return file
}

func TestAnExportAsItArrives(t *testing.T) {
	t.Parallel()
	f, h := New(t), clitest.New(t)
	action := f.Merge(1).ID().Short()
	dir := f.Export(export.Period{})
	files, packet := load(t, dir), h.Must("extract", dir, action)
	check := func(t *testing.T, given string) {
		t.Helper()
		for _, run := range []func(...string) clitest.Result{h.Run, h.Small} {
			if r := run("audit", given, "--root", string(f.Root), "--at", f.Now.String()); r.Exit != 0 || !strings.Contains(r.Stdout, "1 confirmed") {
				t.Errorf("audit: %+v", r)
			}
			if r := run("extract", given, action); strings.TrimSpace(r.Stdout) != packet {
				t.Errorf("extract: %+v", r)
			}
		}
	}
	t.Run("one level down", func(t *testing.T) { check(t, filepath.Dir(dir)) })
	for name, names := range map[string]func(string) []string{
		"Explorer, on the files":         func(n string) []string { return []string{n, "desktop.ini", "statements/Thumbs.db"} },
		"Explorer, on a German folder":   func(n string) []string { return []string{"Pr\x81fung/" + n, "Pr\x81fung/statements/"} },
		"Compress-Archive, PowerShell 5": func(n string) []string { return []string{`q1\` + strings.ReplaceAll(n, "/", `\`), `q1\statements\`} },
		"tar -a":                         func(n string) []string { return []string{"./" + n, "./", "./statements/"} },
		"Finder": func(n string) []string {
			return []string{"q1/" + n, "q1/", "q1/.DS_Store", "__MACOSX/._q1", path.Join("__MACOSX/q1", path.Dir(n), "._"+path.Base(n))}
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, zipOf(t, files, name == "Finder", names)) })
	}
	t.Run("zip -r", func(t *testing.T) {
		program := testenv.Program(t, "zip")
		for _, flags := range []string{"-r", "-r0D", "-rfz"} {
			file := filepath.Join(t.TempDir(), "q1.zip")
			c := exec.CommandContext(t.Context(), program, flags, file, filepath.Base(dir))
			c.Dir = filepath.Dir(dir)
			must(t, c.Run())
			check(t, file)
		}
	})

	two := fstest.MapFS{}
	for name, file := range files {
		two["q1/"+name], two["q2/"+name] = file, file
	}
	for want, given := range map[string]string{
		"holds 2 exports": zipOf(t, two, true, func(n string) []string { return []string{n} }),
		"one level down":  zipOf(t, files, true, func(n string) []string { return []string{"a/b/" + n} }),
		"cut short":       h.Write("cut.zip", "PK\x03\x04"),
	} {
		if message := h.Fails(2, attest.BadInput, "audit", given, "--root", string(f.Root)); !strings.Contains(message, want) {
			t.Errorf("got %q, want %q", message, want)
		}
	}
}

func TestExportWritesAZip(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	id, file := m.merged("one"), m.Path("q1.zip")
	m.Must("export", "--zip", file)
	written := m.Read("q1.zip")
	m.Must("audit", file, "--root", m.Root)
	m.Must("extract", file, id, "-o", m.Path("packet"))
	m.Must("verify", m.Path("packet"), "--root", m.Root)

	m.Fails(2, attest.BadInput, "export", "--zip", file)
	m.Fails(2, attest.BadInput, "export", "--zip", m.Path("future.zip"), "--from", "2999-01-01")
	m.Fails(2, attest.BadInput, "extract", file, id, "-o", file)
	m.Fails(2, attest.BadInput, "audit", file, "--root", m.Root, "--csv", file)
	if left, _ := filepath.Glob(m.Path(".countersign-*")); len(left) > 0 || m.Read("q1.zip") != written {
		t.Errorf("the zip was changed, or %q was left", left)
	}

	m.Advance(400 * 24 * time.Hour)
	m.Says(5, []string{"audit", file, "--root", m.Root}, "ask for a new export", "--allow-stale")
	m.Says(0, []string{"audit", file, "--root", m.Root, "--allow-stale"}, "valid as of")
	m.Says(0, []string{"extract", file, id, "-o", m.Path("packet")}, "--allow-stale")
	m.Must("verify", m.Path("packet"), "--root", m.Root, "--allow-stale")
}

func TestAnOlderExportsAdviceIsForAnAssessor(t *testing.T) {
	t.Parallel()
	f, memory := New(t), new(revocation.Memory)
	f.Merge(1)
	older := f.Export(export.Period{})
	f.Revoke("alice", f.Decide("alice", format.Admit, f.Propose(2)).ID(), false)
	remembering := func(o *verify.AuditOptions) { o.Memory = memory }
	audit(t, f, f.Export(export.Period{}), remembering)
	if r := audit(t, f, older, remembering); !strings.HasSuffix(r.Message, "ask for a new export") {
		t.Errorf("the advice is %q", r.Message)
	}
}

func TestAStrayIsANoteUnlessItBearsOnTheVerdict(t *testing.T) {
	t.Parallel()
	packet := func(f *Forge, action *attest.Envelope) []byte {
		folder, err := export.Open(os.DirFS(f.Export(export.Period{})))
		must(t, err)
		set, err := folder.Packet(t.Context(), action.ID().Hex())
		must(t, err)
		return set.Bytes()
	}
	journal := func(f *Forge) []byte { return load(t, f.Export(export.Period{}))[export.JournalFile].Data }
	f, twin := New(t), New(t)
	first := f.Merge(1)
	earlier := packet(f, first)
	f.Merge(2)
	genuine, own, now := load(t, f.Export(export.Period{})), packet(f, first), journal(f)
	hidden := packet(f, f.Merge(3))
	later := packet(f, first)
	f.Revoke("alice", f.Decide("alice", format.Admit, f.Propose(4)).ID(), false)
	twin.Merge(7)

	for _, c := range []struct {
		name string
		data []byte
		want string // in the message, or nothing for a note
	}{
		{"q1/desktop.ini", []byte("\xff\xfe[\x00"), ""},
		{"q1/statements/desktop.ini", nil, ""},
		{"q1/evidence/Thumbs.db", []byte("\xd0\xcf\x00"), ""},
		{"q1/._log.jsonl", []byte(appleDouble), ""},
		{"q1/merge.intoto.jsonl", own, ""},
		{"q1/sample/1.intoto.jsonl", own, ""},
		{"q1/earlier.intoto.jsonl", earlier, ""},
		{"q1/later.intoto.jsonl", later, ""},
		{"q1/journal (1).jsonl", now, ""},
		{"q1/journal (1).jsonl", journal(f), "may revoke"},
		{"beside/.deep/down.txt", journal(f), "may revoke"},
		{"q1/fork.jsonl", journal(twin), "a different log"},
		{"q1/statements/packet", hidden, "not in the log"},
		{"q1/utf16.jsonl", []byte("\xff\xfe{\x00"), "cannot be read"},
	} {
		files := fstest.MapFS{c.name: {Data: c.data}}
		for name, file := range genuine {
			files["q1/"+name] = file
		}
		r, err := auditFiles(t, f, files)
		must(t, err)
		if c.want == "" && (r.Verdict != verify.Valid || len(r.Notes) != 1) || c.want != "" && (r.Verdict != verify.Incomplete || !strings.Contains(r.Message, c.want)) {
			t.Errorf("%s: %s, %q, with the notes %q; want %q", c.name, r.Verdict, r.Message, r.Notes, c.want)
		}
	}

	// What the export lacks, no stray makes up for and no link supplies.
	for _, name := range []string{export.CoverFile, export.LogFile, export.JournalFile, export.PartFile(0), export.StatementsDir} {
		files := fstest.MapFS{}
		for old, file := range genuine {
			if strings.HasPrefix(old, name) {
				old = "a/b/" + old
			}
			files[old] = file
		}
		if r, err := auditFiles(t, f, files); err == nil && r.Verdict == verify.Valid {
			t.Errorf("valid with %s astray", name)
		}
		files[name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(strings.Repeat("../", strings.Count(name, "/")) + "a/b/" + name)}
		if _, err := auditFiles(t, f, files); err == nil || !strings.Contains(err.Error(), "no link is followed") {
			t.Errorf("with a link for %s: %v", name, err)
		}
	}
}
