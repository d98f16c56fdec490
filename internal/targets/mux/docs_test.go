package mux_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func load(t *testing.T, tools string) (*policy.Policy, error) {
	id := regexp.MustCompile(`id: ([\w.]+)`).FindStringSubmatch(tools)[1]
	text := "schema_version: 1\n" + tools + "\ngatedPermission: {id: b, version: 1, capabilities: [" + id + "], gate: {mode: accountable-human}}\n"
	return policy.Load(mux.Kinds(), targettest.WriteFile(t, filepath.Join(t.TempDir(), "policy.yaml"), text))
}

func TestManualsYAMLLoads(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(testenv.ReadFile(t, "../../../docs/targets.md")), -1)
	var config struct{ Targets mux.Config }
	if err := mux.StrictYAML(blocks[0][1], &config); err != nil {
		t.Fatal(err)
	}
	if _, err := mux.New(config.Targets, t.TempDir()); err != nil { // which reaches nothing
		t.Error(err)
	}
	for _, block := range blocks[1:] {
		tools := block[1]
		if strings.HasPrefix(tools, "target:") {
			tools = "tools:\n  - id: tool\n    " + strings.ReplaceAll(tools, "\n", "\n    ")
		}
		p, err := load(t, tools)
		if err == nil {
			_, err = p.Compile()
		}
		if err != nil {
			t.Errorf("%s\n%v", tools, err)
		}
	}
}

func TestTemplatesFieldCanBeAPath(t *testing.T) {
	p, err := load(t, `tools: [{id: save, target: {kind: command, write: {argv: [tee, "${file}"]}}, fields: {file: {path: true}}}]`)
	if err != nil {
		t.Fatal(err)
	}
	if bindings, err := p.Compile(); err != nil || !bindings[0].Tools["save"].Fields["file"].Path {
		t.Errorf("the field is not a path: %v", err)
	}
}
