package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

// fataler is what the testing and rapid packages have in common.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func parse(text string) *Policy {
	return merge(mux.Kinds(), []*file{readFile("policy.yaml", []byte(text))})
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, path string) *Policy {
	t.Helper()
	p, err := Load(mux.Kinds(), path)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// compile also holds each binding to the wire format.
func compile(t fataler, p *Policy) []*format.Binding {
	t.Helper()
	bindings, err := p.Compile()
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, b := range bindings {
		signed := *b
		signed.Root = format.Sum(nil)
		payload, err := format.Encode(&signed)
		if err == nil {
			err = format.Check(format.NewPayload(format.Bytes(payload)))
		}
		if err != nil {
			t.Fatalf("%s: %v", b.Name, err)
		}
	}
	return bindings
}

// edit applies pairs of old and new text, each at its first place.
func edit(t fataler, text string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("there is no %q to replace", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func failedCodes(fs Findings) string {
	var codes []string
	for _, f := range fs.Failures() {
		codes = append(codes, f.Code)
	}
	return strings.Join(union(codes), " ")
}
