package mux

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func symlink(t *testing.T, to, link string) {
	t.Helper()
	if err := os.Symlink(to, link); err != nil {
		t.Fatal(err)
	}
}

func artifact(path, content string) args {
	return args{"artifact": format.Sum([]byte(content)), "artifact_file": path}
}

// publishers returns each way to publish from dist to one file, and to read it back.
func publishers(t *testing.T, dist, published string) map[string]func(args) *targettest.Action {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.ServeFile(w, r, published)
		} else if f, err := os.Create(published); err == nil {
			defer f.Close()
			_, _ = io.CopyN(f, r.Body, r.ContentLength)
		}
	})
	m := script(t, `case $1 in file) [ "${2##*/}" = app.tgz ] && cp "$2" "$3";; stdin) cat >"$2";; get) cat "$2" || exit 4;; esac`,
		"artifacts: [%q]\nhttp: [{url: %q}]", dist, url)
	const get = `"read": {"argv": ["tool", "get", %[1]q], "absent": [4], "fields": {"artifact": "sha256"}}`
	ways := map[string]func(args) *targettest.Action{}
	for name, tool := range map[string]format.Tool{
		"http": define(t, "http", `{"write": {"method": "PUT", "url": "%s/app", "body": "${artifact_bytes}"},
			"read": {"url": "%[1]s/app", "fields": {"artifact": "sha256"}}}`, url),
		"argv":  define(t, "command", `{"write": {"argv": ["tool", "file", "${artifact_file}", %q]}, `+get+`}`, published),
		"stdin": define(t, "command", `{"write": {"argv": ["tool", "stdin", %q], "stdin": "${artifact_bytes}"}, `+get+`}`, published),
	} {
		ways[name] = func(a args) *targettest.Action { return targettest.MustPropose(t, m, tool, a) }
	}
	return ways
}

func TestPublishesTheBytesThatItHashed(t *testing.T) {
	dist, published := t.TempDir(), filepath.Join(t.TempDir(), "published")
	file := filepath.Join(dist, "linux", "app.tgz")
	for name, propose := range publishers(t, dist, published) {
		os.Remove(published)
		a := propose(artifact(file, "approved"))
		targettest.WriteFile(t, file, "rebuilt")
		targettest.WantReason(t, a.Refusal(), attest.ArtifactMismatch)

		targettest.WriteFile(t, file, "approved")
		w := a.Prepare()
		targettest.WriteFile(t, file, "swapped")
		if a.Confirmed() {
			t.Errorf("%s: confirmed before the write", name)
		}
		if a.Send(w, gateway.Acknowledged); string(testenv.ReadFile(t, published)) != "approved" || !a.Confirmed() {
			t.Errorf("%s: published %q", name, testenv.ReadFile(t, published))
		}
		if targettest.WriteFile(t, published, "replaced"); a.Confirmed() {
			t.Errorf("%s: confirmed other bytes", name)
		}
	}
}

func TestArtifactsComeOnlyFromListedFolders(t *testing.T) {
	parent := t.TempDir()
	dist, outside := filepath.Join(parent, "dist"), targettest.WriteFile(t, filepath.Join(parent, "private"), "bytes")
	targettest.WriteFile(t, filepath.Join(dist, "app.tgz"), "bytes")
	symlink(t, outside, filepath.Join(dist, "link"))
	symlink(t, "..", filepath.Join(dist, "up"))
	propose := publishers(t, dist, filepath.Join(parent, "published"))["http"]
	for _, path := range []string{outside, dist + "/../private", "../private", dist + "/link", dist + "/up/private", dist} {
		targettest.WantReason(t, propose(artifact(path, "bytes")).Refusal(), attest.TargetNotListed)
	}
	for _, path := range []string{"/on/the/runner/app.tgz", `C:\runner\app.tgz`} {
		targettest.WantReason(t, propose(artifact(path, "bytes")).Refusal(), "")
	}
}

func TestLargeArtifactIsStreamed(t *testing.T) {
	const size = 48 << 20
	dist := t.TempDir()
	file := targettest.WriteFile(t, filepath.Join(dist, "app.tgz"), "")
	if err := os.Truncate(file, size); err != nil {
		t.Fatal(err)
	}
	a := publishers(t, dist, filepath.Join(t.TempDir(), "published"))["http"](args{"artifact": format.Sum(make([]byte, size)), "artifact_file": file})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if a.Send(a.Prepare(), gateway.Acknowledged); !a.Confirmed() {
		t.Error("not confirmed")
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size/8 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestPathFields(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	targettest.WriteFile(t, filepath.Join(dir, "docs", "caf\u00e9.md"), "")
	targettest.WriteFile(t, filepath.Join(dir, "src", "main.go"), "code")
	symlink(t, "../src", filepath.Join(dir, "docs", "folder"))
	symlink(t, "../src/new.go", filepath.Join(dir, "docs", "dangling"))
	tool := define(t, "command", `{"write": {"argv": ["tool", "${path}"]}}`)
	tool.Fields["path"] = format.Field{From: "/path", Path: true}
	m := script(t, `echo written >"$1"`, "workdir: %q", dir)
	propose := func(path string) *targettest.Action { return targettest.MustPropose(t, m, tool, args{"path": path}) }

	for _, path := range []string{"docs/caf\u00e9.md", "docs/new/deep.md", dir + "/docs/new.md", "docs", "."} {
		targettest.WantReason(t, propose(path).Refusal(), "")
	}
	for _, path := range []string{
		"docs/../src/main.go", dir + "/docs/../src/main.go", "docs/new/../../src/main.go", "../other", "docs//a", "./docs/a", "docs/",
		"docs/folder/main.go", dir + "/docs/folder/new.go", "docs/dangling",
		"DOCS/a", "docs/CAF\u00c9.md", "docs/cafe\u0301.md", `docs\..\src`, "~/a", "", "src/main.go/a",
	} {
		_, err := targettest.Propose(t, m, tool, args{"path": path})
		targettest.WantReason(t, err, PathUnresolved)
		unplanned := propose("docs/a")
		unplanned.Fields["path"] = path
		targettest.WantReason(t, unplanned.Refusal(), PathUnresolved)
	}
	targettest.WantReason(t, CheckPath("", "docs/a"), PathUnresolved)

	a := propose("docs/late.md")
	w := a.Prepare()
	symlink(t, "../src/main.go", filepath.Join(dir, "docs", "late.md"))
	if result := a.Send(w, gateway.NotSent); result.Reason != PathUnresolved || string(testenv.ReadFile(t, dir, "src", "main.go")) != "code" {
		t.Errorf("through a late link: %+v", result)
	}
	a = propose("docs/fine.md")
	if a.Send(a.Prepare(), gateway.Acknowledged); string(testenv.ReadFile(t, dir, "docs", "fine.md")) != "written\n" {
		t.Error("not written")
	}
}
