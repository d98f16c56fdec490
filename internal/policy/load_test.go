package policy

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

const plainPolicy = `tools:
  - id: git.merge
    target: git.merge
gatedPermission:
  id: merge
  version: 1.10
  capabilities: [git.merge]
  subject:
    repo: [/srv/dépôt, no, 0123, 1e3, 2026-01-01, "null"]
    base: no
  gate:
    threshold: 2
    question: |
      Fusionner ?
      Déjà relu.
  enforcement: off
`

func TestScalarsKeepTheirText(t *testing.T) {
	b := compile(t, parse(plainPolicy))[0]
	want := format.Match{"base": {Pattern: "no"}, "repo": {Equals: []string{"/srv/dépôt", "0123", "1e3", "2026-01-01", "no", "null"}}}
	if b.Version != "1.10" || b.Enforcement != format.Off || !equal(b.Match, want) || b.Gate.Question != "Fusionner ?\nDéjà relu.\n" {
		t.Errorf("%+v", b)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainPolicy)
	clean := parse(plainPolicy)
	for name, text := range map[string]string{
		"CRLF":     strings.ReplaceAll(plainPolicy, "\n", "\r\n"),
		"BOM":      "\ufeff" + plainPolicy,
		"UTF-16":   utf16,
		"comments": "# é\n\n---\n" + edit(t, plainPolicy, "merge\n", "merge   # a tool\n\n") + "...\n",
		"anchors":  edit(t, plainPolicy, "id: git.merge", "id: &t git.merge", "target: git.merge", "target: *t", "threshold: 2", "<<: [{threshold: 2}, {threshold: 1, question: other}]"),
	} {
		p := load(t, filepath.Join(folder(t, map[string]string{"p.yaml": text}), "p.yaml"))
		if !equal(compile(t, p), compile(t, clean)) || p.Digest != clean.Digest {
			t.Errorf("%s: got %+v", name, compile(t, p)[0])
		}
	}
	if parse(edit(t, plainPolicy, "1.10", "1.1")).Digest == clean.Digest {
		t.Error("the digest ignores a change")
	}
}

func TestWhatCouldBeMisreadGetsAMessage(t *testing.T) {
	bomb := func(leaf string) string {
		text := "x-0: &a0 " + leaf + "\n"
		for i := 1; i < 12; i++ {
			text += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
		}
		return text
	}
	for _, c := range [][3]string{
		{"threshold: 2", "threshold: 0123", "leading zero"},
		{"threshold: 2", "threshold: 0x2", "whole number"},
		{"threshold: 2", "threshold: 2.0", "whole number"},
		{"threshold: 2", "threshold: 0", "from 1 up"},
		{"threshold: 2", "threshold: -1", "from 1 up"},
		{"threshold: 2", "threshold:", "has no value"},
		{"enforcement: off", "breakGlass: no", "true or false"},
		{"enforcement: off", "enforcement: false", "Use one of"},
		{"enforcement: off", "profiles: []", "empty list"},
		{"base: no", "base: ~", "has no value"},
		{"base: no", "base: !main x", "for a tag"},
		{"base: no", "base: *", "quote text"},
		{"base: no", "base: {{ branch }}", "must be text"},
		{"base: no", "<<: main", "only merge mappings"},
		{"id: merge", "id: fusionné", "ASCII"},
		{"dépôt", "d\xe9p\xf4t", "UTF-8"},
		{"tools:", bomb("x") + "tools:", "over the limit"},
		{"tools:", bomb(strings.Repeat("x", 1000)) + "tools:", "over the limit of 4 MiB"},
		{"tools:", "x-loop: &a [*a]\ntools:", "nesting"},
		{plainPolicy, "- a list", "a mapping"},
	} {
		if _, err := parse(edit(t, plainPolicy, c[0], c[1])).Compile(); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestFolder(t *testing.T) {
	files := map[string]string{
		"tools.json":      "{\n\t\"tools\": [{\"id\": \"git.merge\", \"target\": \"git.merge\"}]\n}",
		"team/a.YML":      "gatedPermission: {id: a, version: 1, capabilities: git.merge}\n---\ngatedPermission: {id: b, version: 1, capabilities: git.merge}",
		"empty.yaml":      "# nothing yet",
		"README.md":       "not: [policy",
		".git/other.yaml": "not: [policy",
	}
	if got := sortedKeys(byName(compile(t, load(t, folder(t, files))))); join(got) != "a, b" {
		t.Error(got)
	}
	files["z.yaml"] = "\ngatedPermission: {id: b, version: 1, capabilities: git.merge}"
	if _, err := load(t, folder(t, files)).Compile(); err == nil || !strings.Contains(err.Error(), "z.yaml:2: duplicate") || !strings.Contains(err.Error(), "a.YML:3") {
		t.Error(err)
	}
}

func TestNothingToRead(t *testing.T) {
	dir := folder(t, map[string]string{"a/empty.yaml": "\n", "big.yaml": strings.Repeat("#", format.MaxPolicy+1)})
	for _, path := range []string{t.TempDir(), filepath.Join(dir, "absent.yaml"), filepath.Join(dir, "a"), filepath.Join(dir, "big.yaml")} {
		if _, err := Load(mux.Kinds(), path); attest.ExitCode(err) != 2 {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestForeignSigners(t *testing.T) {
	der, _ := x509.MarshalPKIXPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	files := map[string]string{
		"trust/ci.pub":    strings.ReplaceAll(key, "\n", "\r\n"),
		"trust/root.json": `{"mediaType": "x"}`,
		"p.yaml": `
tools: [{id: t, class: read, fields: {artifact: /artifact}}]
evidence:
  - {id: a, predicate_type: p, signer: {public_key: trust/ci.pub}}
  - {id: b, predicate_type: p, signer: {issuer: "https://i", identity: who, trusted_root: trust/root.json}}
gatedPermission: {id: g, version: 1, capabilities: t, preconditions: {evidence: a, readiness: b}}`,
	}
	p := load(t, folder(t, files))
	got := each(compile(t, p)[0].Evidence, func(r format.Requirement) string { return r.Signer + " " + string(r.Trust) })
	want := []string{
		fmt.Sprintf(`key:%s {"publicKey":%q}`, format.Sum(der), key),
		fmt.Sprintf(`sigstore:https://i who {"trustedRoot":%q}`, format.Sum([]byte(files["trust/root.json"]))),
	}
	if !equal(got, want) {
		t.Errorf("got %q", got)
	}
	if files["trust/root.json"] = "{}"; load(t, folder(t, files)).Digest == p.Digest {
		t.Error("the digest ignores the trusted root")
	}
	files["trust/ci.pub"] = strings.ReplaceAll(key, "PUBLIC", "PRIVATE")
	if got := failedCodes(load(t, folder(t, files)).Check(nil)); got != codeFile {
		t.Errorf("a private key gave %q", got)
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add(plainPolicy)
	for _, b := range breakages {
		f.Add(edit(f, whole(f), b.edit...))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "public_key") || strings.Contains(text, "trusted_root") {
			t.Skip("it would open files")
		}
		p := parse(text)
		view := p.View(tracker)
		if out := view.String() + view.Mermaid(); strings.ContainsAny(out, "\x1b\r\x00") {
			t.Errorf("control characters in %q", out)
		}
		if p.Controls(); p.Check(nil).Err() != nil {
			return
		}
		if d := Plan(compile(t, p), compile(t, parse(text))); len(d.Changes) > 0 {
			t.Errorf("it differs from itself: %s", d)
		}
	})
}

func BenchmarkThousandBindings(b *testing.B) {
	var tools, profile, bindings strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&tools, "  - {id: t%d, class: write-source, allowed_profiles: p, fields: {path: /path}}\n", i)
		fmt.Fprintf(&profile, "t%d, ", i)
		fmt.Fprintf(&bindings, "  - {id: b%d, version: 1, capabilities: t%[1]d, subject: {path: /src/**}}\n", i)
	}
	text := fmt.Sprintf("tools:\n%sprofiles: [{id: p, allowed_tools: [%s]}]\ngatedPermissions:\n%s", &tools, &profile, &bindings)
	for b.Loop() {
		if _, err := parse(text).Compile(); err != nil {
			b.Fatal(err)
		}
	}
}
