package countersign_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/countersign/countersign/"

// core lists the packages that a verdict rests on. Each may import only those
// before it, and each takes bytes, a time and trust, and returns a decision.
var core = []string{
	"internal/format",
	"internal/format/match",
	"attest",
	"internal/scheme",
	"keys",
	"internal/core/signed",
	"internal/core/journal",
	"internal/core/notes",
	"revocation",
	"internal/core/gate",
	"internal/core/chain",
	"probe",
	"grant",
	"internal/core/rules",
	"internal/core/cited",
	"internal/core/export",
	"internal/core/replay",
	"verify",
}

// coreModules is all the outside code that the core may import.
var coreModules = []string{
	"github.com/go-json-experiment/json",
	"github.com/hiddeco/sshsig",
	"github.com/transparency-dev/merkle",
	"golang.org/x/crypto",
	"golang.org/x/mod",
}

// What would let the core see anything but its arguments.
var (
	impurePackages = []string{"os", "net", "syscall", "log", "plugin", "unsafe", "database", "io/ioutil", "path/filepath", "C", "golang.org/x/crypto/ssh/agent"}
	clockFunctions = []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"}
)

// layers lists every folder outside the core, with those under it. Each may
// import the core, its own tree, and the layers before it.
var layers = []string{
	"internal/text",
	"internal/transport",
	"gateway",
	"internal/api",
	"internal/evidence",
	"verify/sigstore",
	"internal/targets",
	"internal/policy",
	"internal/authority",
	"internal/client",
	"internal/agent",
	"internal/inbox",
	"internal/assess",
	"internal/home",
	".", // package countersign
	"internal/service",
	"internal/cli",
	"cmd",
	"examples",
	"internal/testkit",
	"internal/e2e",
	"internal/release",
	"verify/typescript",
	"bench",
}

// drivers are the packages that know one kind of target, and the list of them.
var drivers = []string{"internal/targets/git", "internal/targets/forge", "internal/targets/declared", "internal/targets/upstream", "internal/targets/oci", "internal/targets/mux"}

// forbidden lists what a layer may not import although it comes before.
var forbidden = map[string][]string{
	"internal/policy":    drivers,
	"internal/authority": append([]string{"gateway", "internal/transport"}, drivers...),
	"internal/client":    append([]string{"internal/authority"}, drivers...),
	"internal/api":       drivers,
	"internal/agent":     {"internal/authority"},
	"internal/inbox":     append([]string{"internal/authority"}, drivers...),
	"internal/assess":    append([]string{"internal/authority"}, drivers...),
	"examples":           {"internal"},
}

func TestImportsFollowTheLayers(t *testing.T) {
	for name, file := range sources(t) {
		pkg := path.Dir(name)
		if !slices.Contains(core, pkg) && layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer: give it one", pkg)
			continue
		}
		for _, spec := range file.Imports {
			if dep, ours := strings.CutPrefix(importPath(spec)+"/", module); ours && !mayImport(pkg, path.Clean(dep)) {
				t.Errorf("%s imports %s, which is not below it", name, dep)
			}
		}
	}
}

func TestInternalHasFewFolders(t *testing.T) {
	if folders, err := os.ReadDir("internal"); err != nil || len(folders) > 20 {
		t.Errorf("internal has %d folders (%v): put a new package in the layer that it belongs to", len(folders), err)
	}
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return within(pkg, layer) })
}

func mayImport(pkg, dep string) bool {
	if i := slices.Index(core, pkg); i >= 0 {
		return slices.Contains(core[:i], dep)
	}
	layer := layerOf(pkg)
	return layerOf(dep) <= layer && !within(dep, forbidden[layers[layer]]...)
}

func TestCoreIsPure(t *testing.T) {
	for name, file := range sources(t) {
		if !slices.Contains(core, path.Dir(name)) {
			continue
		}
		for _, spec := range file.Imports {
			dep := importPath(spec)
			host, _, _ := strings.Cut(dep, "/")
			switch {
			case within(dep, impurePackages...):
				t.Errorf("%s imports %s", name, dep)
			case dep == "time" && spec.Name != nil:
				t.Errorf("%s renames time, which hides its use of the clock", name)
			case strings.Contains(host, ".") && !strings.HasPrefix(dep, module) && !within(dep, coreModules...):
				t.Errorf("%s imports %s, which is not among the core's modules", name, dep)
			}
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains(clockFunctions, use.Sel.Name) {
				if x, ok := use.X.(*ast.Ident); ok && x.Name == "time" {
					t.Errorf("%s uses time.%s", name, use.Sel.Name)
				}
			}
		}
	}
}

// within reports whether pkg is one of the trees or lies under one.
func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(pkg+"/", tree+"/") })
}

func importPath(spec *ast.ImportSpec) string {
	dep, _ := strconv.Unquote(spec.Path.Value)
	return dep
}

// sources parses the module's Go files for every platform, tests aside.
func sources(t *testing.T) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	err := filepath.WalkDir(".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "testdata" || d.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[filepath.ToSlash(name)], err = parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || files["attest/envelope.go"] == nil {
		t.Fatalf("cannot read the module's source: %v", err)
	}
	return files
}
