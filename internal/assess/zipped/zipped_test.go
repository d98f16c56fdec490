package zipped

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io/fs"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

type member func(*zip.Writer) error

// file is a stored member that holds "data", with whatever its header is made to say.
func file(name string, edits ...func(*zip.FileHeader)) member {
	return func(z *zip.Writer) error {
		data := []byte("data")
		if strings.HasSuffix(name, "/") || strings.HasSuffix(name, `\`) {
			data = nil
		}
		h := &zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE(data), CompressedSize64: uint64(len(data)), UncompressedSize64: uint64(len(data))}
		for _, edit := range edits {
			edit(h)
		}
		w, err := z.CreateRaw(h)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}
}

func zeros(name string, n int) member {
	return func(z *zip.Writer) error {
		w, err := z.Create(name)
		if err == nil {
			_, err = w.Write(make([]byte, n))
		}
		return err
	}
}

func build(t testing.TB, members ...member) []byte {
	t.Helper()
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, add := range members {
		if err := add(z); err != nil {
			t.Fatal(err)
		}
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func open(ctx context.Context, data []byte) (fs.FS, error) {
	return Open(ctx, bytes.NewReader(data), int64(len(data)))
}

func mode(m fs.FileMode) func(*zip.FileHeader) { return func(h *zip.FileHeader) { h.SetMode(m) } }

func TestWhatIsRefused(t *testing.T) {
	t.Parallel()
	const climbs, twice = "not a plain path", "twice"
	for name, c := range map[string]struct {
		want    string
		members []member
	}{
		"a parent":                {climbs, []member{file("../log.jsonl")}},
		"a parent within":         {climbs, []member{file("q1/x/../log.jsonl")}},
		"a parent on Windows":     {climbs, []member{file(`..\log.jsonl`)}},
		"an absolute path":        {climbs, []member{file("/log.jsonl")}},
		"a drive":                 {climbs, []member{file(`C:\log.jsonl`)}},
		"a share":                 {climbs, []member{file(`\\host\log.jsonl`)}},
		"no name":                 {climbs, []member{file("")}},
		"a zero byte":             {climbs, []member{file("log.jsonl\x00.txt")}},
		"a link":                  {"link", []member{file("log.jsonl", mode(fs.ModeSymlink))}},
		"a pipe":                  {"link", []member{file("log.jsonl", mode(fs.ModeNamedPipe))}},
		"one name twice":          {twice, []member{file("log.jsonl"), file("log.jsonl")}},
		"in two cases":            {twice, []member{file("log.jsonl"), file("LOG.jsonl")}},
		"a folder in two cases":   {twice, []member{file("q1/a"), file("Q1/b")}},
		"with either slash":       {twice, []member{file("q1/a"), file(`q1\a`)}},
		"with and without a dot":  {twice, []member{file("a"), file("./a")}},
		"a file, then its folder": {twice, []member{file("a"), file("a/b")}},
		"a folder, then its file": {twice, []member{file("a/b"), file("a")}},
		"a long name":             {"limit", []member{file(strings.Repeat("a", format.MaxZipName+1))}},
		"a bomb":                  {"unpacks to over 16 MiB", []member{zeros("a", format.ZipAllowance/2), zeros("b", format.ZipAllowance/2+1)}},
		"sizes that wrap":         {"unpacks to over", []member{file("a"), file("b", func(h *zip.FileHeader) { h.UncompressedSize64 = 1<<64 - 4 })}},
		"a size understated":      {"damaged", []member{file("a", func(h *zip.FileHeader) { h.UncompressedSize64 = 1 })}},
		"members that overlap":    {"overlap", []member{file("a", func(h *zip.FileHeader) { h.CompressedSize64 = 200 }), file("b")}},
		"a changed byte":          {"damaged", []member{file("a", func(h *zip.FileHeader) { h.CRC32++ })}},
		"a password":              {"password", []member{file("a", func(h *zip.FileHeader) { h.Flags = 1 })}},
		"Deflate64":               {"method 9", []member{file("a", func(h *zip.FileHeader) { h.Method = 9 })}},
	} {
		_, err := open(t.Context(), build(t, c.members...))
		if attest.KindOf(err) != attest.Mistaken || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestNoPartOfAZipOpens(t *testing.T) {
	t.Parallel()
	data := build(t, file("q1/"), file("q1/a"), zeros("q1/b", 100))
	for n := range len(data) + 1 {
		if _, err := open(t.Context(), data[:n]); (err == nil) != (n == len(data)) {
			t.Errorf("%d of %d bytes: %v", n, len(data), err)
		}
	}
}

func TestTooManyNames(t *testing.T) {
	t.Parallel()
	var members []member
	for i := range format.MaxZipNames/50 + 1 {
		members = append(members, file(fmt.Sprint(i, strings.Repeat("/a", 49))))
	}
	if _, err := open(t.Context(), build(t, members...)); attest.ReasonOf(err) != attest.TooLarge {
		t.Errorf("got %v", err)
	}
}

func TestAListTooLongToHold(t *testing.T) {
	t.Parallel()
	var members []member
	comment := strings.Repeat("c", 60_000)
	for i := range format.MaxZipDirectory/len(comment) + 1 {
		members = append(members, file(fmt.Sprint(i), func(h *zip.FileHeader) { h.Comment = comment }))
	}
	if _, err := open(t.Context(), build(t, members...)); attest.ReasonOf(err) != attest.TooLarge {
		t.Errorf("got %v", err)
	}
}

// Whatever opens can be walked and read to its end, holds only ordinary files, and keeps within the limit.
func FuzzOpen(f *testing.F) {
	f.Add(build(f, file("q1/"), file("q1/export.json"), zeros("q1/statements/0", 300)))
	f.Add(build(f, file(`Pr`+"\x81"+`fung\`), file(`Pr`+"\x81"+`fung\a`), file("./"), file("./b", mode(0o644))))
	f.Add(build(f, file("a", mode(fs.ModeSymlink)), file("../a"), file("A")))
	f.Fuzz(func(t *testing.T, data []byte) {
		files, err := open(t.Context(), data)
		if err != nil {
			if attest.KindOf(err) != attest.Mistaken {
				t.Fatalf("a bad zip is no verdict: %v", err)
			}
			return
		}
		total, seen := 0, map[string]bool{}
		err = fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			if !d.Type().IsRegular() || seen[strings.ToLower(name)] {
				t.Errorf("%q is there twice, or is a %s", name, d.Type())
			}
			content, err := fs.ReadFile(files, name)
			total, seen[strings.ToLower(name)] = total+len(content), true
			return err
		})
		if err != nil || total > max(format.ZipAllowance, format.MaxZipRatio*len(data)) {
			t.Errorf("read %d bytes: %v", total, err)
		}
	})
}
