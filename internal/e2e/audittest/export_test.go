package audittest_test

import (
	"bytes"
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/rules"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

func load(t *testing.T, dir string) fstest.MapFS {
	t.Helper()
	files := fstest.MapFS{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name] = new(fstest.MapFile)
			files[name].Data, err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func auditFiles(t *testing.T, f *Forge, files fs.FS) (*verify.AuditReport, error) {
	return verify.Audit(t.Context(), files, verify.AuditOptions{Root: f.Root, Now: f.Now.Std()})
}

func small(t *testing.T) (*Forge, string) {
	f := New(t)
	f.Merge(1)
	f.Note(format.Record{Event: format.EventRefusal, Action: f.Root, Reason: "outside_match"})
	f.Revoke("alice", f.Decide("alice", format.Admit, f.Propose(2)).ID(), false)
	return f, f.Export(export.Period{})
}

func TestNoLineOrFileCanBeDroppedOrRepeated(t *testing.T) {
	f, dir := small(t)
	files := load(t, dir)
	refused := func(what string) {
		t.Helper()
		if r, err := auditFiles(t, f, files); err == nil && r.Verdict == verify.Valid {
			t.Errorf("%s: still valid", what)
		}
	}
	expect(t, audit(t, f, dir), verify.Valid)
	for name, file := range load(t, dir) {
		lines := slices.Collect(bytes.Lines(file.Data))
		for i := range lines {
			files[name].Data = bytes.Join(slices.Delete(slices.Clone(lines), i, i+1), nil)
			refused(name + " without " + string(lines[i]))
			files[name].Data = bytes.Join(slices.Insert(slices.Clone(lines), i, lines[i]), nil)
			refused(name + " with a second " + string(lines[i]))
		}
		for _, keep := range []int{0, len(file.Data) / 2, len(file.Data) - 2} {
			files[name].Data = file.Data[:keep]
			refused(name + " cut short")
		}
		delete(files, name)
		refused("without " + name)
		files[name] = file
	}
}

// A flipped bit may fall in a hint or in base64's padding, but must then change nothing that is reported.
func TestFlippedBits(t *testing.T) {
	f, dir := small(t)
	files, random := load(t, dir), rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{export.JournalFile, export.LogFile, export.PartFile(0)} {
		data := files[name].Data
		for range 100 {
			at, bit := random.IntN(len(data)), byte(1)<<random.IntN(7)
			hint := bytes.LastIndex(data[:min(at+len(`"keyid"`), len(data))], []byte(`"keyid"`))
			harmless := hint >= 0 && at < hint+len(`"keyid":""`+f.Root) || bytes.ContainsAny(data[at:min(at+2, len(data))], "=\n")
			data[at] ^= bit
			if r, err := auditFiles(t, f, files); err == nil && r.Verdict == verify.Valid && (!harmless || r.Actions != 1) {
				t.Errorf("%s is valid with byte %d changed: %s", name, at, data[max(at-30, 0):at+1])
			}
			data[at] ^= bit
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	f, dir := small(t)
	line := func(e *attest.Envelope) []byte { return attest.NewSet(e).Bytes() }
	add := func(name string, data []byte) func(fstest.MapFS) {
		return func(files fstest.MapFS) {
			if files[name] == nil {
				files[name] = new(fstest.MapFile)
			}
			files[name].Data = append(files[name].Data, data...)
		}
	}
	editLog := func(edit func([][]byte) [][]byte) func(fstest.MapFS) {
		return func(files fstest.MapFS) {
			files[export.LogFile].Data = bytes.Join(edit(slices.Collect(bytes.Lines(files[export.LogFile].Data))), nil)
		}
	}
	leaf, _ := format.Marshal(format.Leaf{ID: format.Sum(nil), Kind: format.KindClaim, Time: f.Now})
	for name, c := range map[string]struct {
		edit func(fstest.MapFS)
		want attest.Reason
	}{
		"log cut":           {editLog(func(l [][]byte) [][]byte { return l[:len(l)-1] }), attest.ExportIncomplete},
		"log reordered":     {editLog(func(l [][]byte) [][]byte { l[10], l[11] = l[11], l[10]; return l }), attest.LogMismatch},
		"log extended":      {add(export.LogFile, leaf), attest.ExportPadded},
		"log with rubbish":  {add(export.LogFile, []byte("{")), attest.ExportIncomplete},
		"extra statement":   {add(export.PartFile(0), line(f.Propose(9))), attest.ExportPadded},
		"extra in journal":  {add(export.JournalFile, line(f.Propose(9))), attest.ExportPadded},
		"extra part":        {add(export.PartFile(export.PartSize), line(f.Propose(9))), attest.ExportPadded},
		"extra packet":      {add("more.intoto.jsonl", line(f.Decide("alice", format.Refuse, f.Propose(9)))), attest.ExportIncomplete},
		"extra attestation": {add(export.EvidenceFile(format.Sum(nil)), nil), attest.ExportPadded},
		"no journal":        {func(files fstest.MapFS) { delete(files, export.JournalFile) }, attest.ExportIncomplete},
		"a saved report":    {add("report.html", nil), ""},
		"saved on Windows": {func(files fstest.MapFS) {
			for _, file := range files {
				file.Data = slices.Concat([]byte("\ufeff"), bytes.ReplaceAll(file.Data, []byte("\n"), []byte("\r\n\r\n")))
			}
		}, ""},
		"pretty-printed": {func(files fstest.MapFS) {
			for _, name := range []string{export.JournalFile, export.LogFile, export.PartFile(0)} {
				var pretty []byte
				for line := range bytes.Lines(files[name].Data) {
					pretty, _ = jsontext.AppendFormat(pretty, line, jsontext.Multiline(true))
				}
				files[name].Data = pretty
			}
		}, ""},
	} {
		files := load(t, dir)
		c.edit(files)
		if r, err := auditFiles(t, f, files); err != nil || r.Reason != c.want {
			t.Errorf("%s: got %v, %+v; want %q", name, err, r, c.want)
		} else if strings.HasPrefix(name, "log") && c.want != attest.ExportIncomplete && len(r.Measures) > 0 {
			t.Errorf("%s: a log that is not the signed one has measures", name)
		} else if name == "a saved report" && len(r.Notes) != 1 {
			t.Errorf("%s passed in silence", name)
		}
	}
}

func TestWhatIsNoExport(t *testing.T) {
	f, _ := small(t)
	for cover, want := range map[string]attest.Reason{
		``:                                     attest.BadInput,
		`{"type":"urn:countersign:export:v2"}`: attest.Unsupported,
		`{"type":"urn:countersign:export:v1","opening":{"a":"b"}}`: attest.BadInput,
	} {
		if _, err := auditFiles(t, f, fstest.MapFS{export.CoverFile: {Data: []byte(cover)}}); attest.ReasonOf(err) != want {
			t.Errorf("%s: got %v, want %s", cover, err, want)
		}
	}
}

func TestPinClockAndCancellation(t *testing.T) {
	f, dir := small(t)
	at := func(d time.Duration, stale bool) func(*verify.AuditOptions) {
		return func(o *verify.AuditOptions) { o.Now, o.AllowStale = o.Now.Add(d), stale }
	}
	expect(t, audit(t, f, dir, func(o *verify.AuditOptions) { o.Root = format.Sum(nil) }), verify.Invalid, "journal root_mismatch")
	expect(t, audit(t, f, dir, at(48*time.Hour, false)), verify.Incomplete, "journal head_stale")
	expect(t, audit(t, f, dir, at(-time.Hour, true)), verify.Incomplete, "journal head_stale")
	if r := audit(t, f, dir, at(48*time.Hour, true)); r.Verdict != verify.Valid || !r.Stale {
		t.Errorf("with a stale head allowed: %+v", r)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r, err := verify.Audit(ctx, os.DirFS(dir), verify.AuditOptions{Root: f.Root, Now: f.Now.Std()}); err == nil {
		t.Errorf("a cancelled audit gave %s", r.Verdict)
	}
}

func TestTheLogMustExtendTheLastAudits(t *testing.T) {
	memory := new(revocation.Memory)
	remembering := func(o *verify.AuditOptions) { o.Memory = memory }
	f := New(t)
	f.Merge(1)
	older := f.Export(export.Period{})
	f.Merge(2)
	expect(t, audit(t, f, f.Export(export.Period{}), remembering), verify.Valid)
	expect(t, audit(t, f, older, remembering), verify.Incomplete, "state log_rolled_back")

	// The same keys write another history, which is flawless by itself.
	twin := New(t)
	for n := range 4 {
		twin.Merge(n + 1)
	}
	rewritten := twin.Export(export.Period{})
	expect(t, audit(t, f, rewritten), verify.Valid)
	for range 2 {
		expect(t, audit(t, f, rewritten, remembering), verify.Invalid, "state log_rewritten")
	}
	f.Merge(3)
	expect(t, audit(t, f, f.Export(export.Period{}), remembering), verify.Valid)
}

func TestPeriods(t *testing.T) {
	f := New(t)
	standing, private := f.Standing("bob", 3), f.Merge(1)
	run(f, f.Propose(2), standing)
	early := f.Claim(f.Propose(3), standing)
	refused, approval := approved(f, 9)
	f.Decide("bob", format.Refuse, refused)

	f.Advance(time.Hour)
	second := export.Period{From: f.Now, To: f.Now.Add(time.Hour)}
	f.Seal(early, format.Confirmed)
	late := f.Claim(f.Propose(4), standing)

	f.Advance(time.Hour)
	f.Seal(late, format.Confirmed)
	run(f, refused, approval)
	f.Counts[standing.ID()] = 0
	run(f, f.Propose(5), standing)
	f.Advance(time.Hour)

	dir := f.Export(second)
	r := audit(t, f, dir)
	if expect(t, r, verify.Valid); r.Actions != 1 || r.Entries != 2 || len(r.Trusted) != len(rules.NotReplayed)+3 || !r.From.Equal(second.From.Std()) || !r.To.Equal(second.To.Std()) {
		t.Errorf("the second hour: %+v", r)
	}
	files := load(t, dir)
	for name, file := range files {
		if set, _ := attest.Parse(file.Data); set.Find(private.ID()) != nil || set.Find(refused.ID()) != nil {
			t.Errorf("%s holds an action from outside the period", name)
		}
	}
	expect(t, audit(t, f, f.Export(export.Period{To: second.From})), verify.Valid)
	expect(t, audit(t, f, f.Export(export.Period{From: second.To})), verify.Invalid, "limits budget_exceeded", "objections action_refused")
	expect(t, audit(t, f, f.Export(export.Period{From: f.Now})), verify.Unconfirmed, "outcomes nothing_audited")

	cover := string(files[export.CoverFile].Data)
	for _, c := range []struct {
		old, edited string
		want        attest.Reason
	}{
		{second.To.String(), f.Now.String(), attest.StatementMissing},
		{second.From.String(), Start.String(), attest.StatementMissing},
		{`{\"`, `[\"`, attest.StatementMalformed},
	} {
		files[export.CoverFile].Data = []byte(strings.ReplaceAll(cover, c.old, c.edited))
		if r, err := auditFiles(t, f, files); err != nil || r.Reason != c.want {
			t.Errorf("a cover with %s: got %v, %+v; want %s", c.edited, err, r, c.want)
		}
	}
}

func TestAPeriodHoldsNoLaterPacket(t *testing.T) {
	f := New(t)
	f.Merge(1)
	f.Advance(time.Hour)
	first := export.Period{To: f.Now}
	f.Merge(2)
	files := load(t, f.Export(first))
	files[export.PartFile(0)] = load(t, f.Export(export.Period{}))[export.PartFile(0)]
	r, err := auditFiles(t, f, files)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, r, verify.Invalid, "packets link_mismatch", "contents export_padded") // its claim is not of the period either
}

func TestEachPacketCanBeExtracted(t *testing.T) {
	f := New(t)
	var actions []attest.ID
	for n := range export.PartSize/3 + 2 {
		actions = append(actions, f.Merge(n+1).ID())
	}
	dir := f.Export(export.Period{})
	expect(t, audit(t, f, dir), verify.Valid)
	folder, err := export.Open(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range append(actions[len(actions)-7:], actions[0]) { // some lie across two files
		packet, err := folder.Packet(t.Context(), id.Short())
		if err != nil {
			t.Fatal(err)
		}
		if r := verify.Packet(packet, verify.Options{Root: f.Root, Now: f.Now.Std()}); r.Verdict != verify.Valid || r.Action.ID != id {
			t.Errorf("%s: %+v", id.Short(), r)
		}
	}
	for digits, want := range map[string]attest.Reason{"": attest.BadInput, f.Root.Hex(): attest.NotFound} {
		if _, err := folder.Packet(t.Context(), digits); attest.ReasonOf(err) != want {
			t.Errorf("%q: got %v, want %s", digits, err, want)
		}
	}
}
