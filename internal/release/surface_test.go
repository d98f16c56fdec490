package release

import (
	"flag"
	"fmt"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

const module = "github.com/countersign/countersign/"

var update = flag.Bool("update", false, "record what was added to the surface")

// compare checks that all which is recorded is still present, and that all which
// the manual shows is recorded. -update only ever adds to a record.
func compare(t *testing.T, name string, present, shown []string) {
	path := filepath.Join("testdata", "surface", name)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(append(shown, recorded...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range shown {
		if !slices.Contains(recorded, line) {
			t.Errorf("new, so record it with -update if it is to be kept for ever: %s", line)
		}
	}
}

func TestRoutes(t *testing.T) {
	var lines []string
	for _, r := range wire.Routes {
		lines = append(lines, r.Pattern())
		for _, role := range r.Roles {
			lines = append(lines, fmt.Sprint(r.Pattern(), " by ", role))
		}
		if len(r.Roles) == 0 {
			lines = append(lines, r.Pattern()+" by any role")
		}
		if r.Public {
			lines = append(lines, r.Pattern()+" with no signature")
		}
	}
	compare(t, "routes.txt", lines, lines) // docs/openapi.yaml shows them all
}

func TestCommands(t *testing.T) {
	var lines []string
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		if !strings.Contains(c.Example, c.CommandPath()) {
			t.Errorf("%s has no example", c.CommandPath())
		}
		lines = append(lines, c.CommandPath())
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", c.CommandPath(), f.Name, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", c.CommandPath(), f.Shorthand, f.Name))
			}
		})
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	visit(cli.Commands())
	visit(offline.Commands())
	compare(t, "commands.txt", lines, lines) // the manual pages show them all
}

func TestGoAPI(t *testing.T) {
	var lines, shown []string
	words := manualWords(t)
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, pkg.Name()+"."+name+line)
					member, _, _ := strings.Cut(line, " ")
					if words[pkg.Name()+"."+name] && (member == "" || words[member[1:]] || types.IsInterface(object.Type())) || words[reasonOf(object)] {
						shown = append(shown, pkg.Name()+"."+name+line)
					}
				}
			}
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("a user cannot name a type in: %s", line)
		}
	}
	compare(t, "api.txt", lines, shown)
}

// manualWords returns the words, plain and as PACKAGE.NAME, of the manual, the
// examples, and the comments that introduce the public packages.
func manualWords(t *testing.T) map[string]bool {
	words := map[string]bool{}
	add := func(text string) {
		for _, pattern := range []string{`\w+`, `[a-z]+\.[A-Z]\w*`} {
			for _, word := range regexp.MustCompile(pattern).FindAllString(text, -1) {
				words[word] = true
			}
		}
	}
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "docs/*.md", "examples/*/*.go", "example_test.go", "*/example_test.go"} {
		for _, path := range testenv.Must(filepath.Glob("../../" + pattern)) {
			add(string(testenv.ReadFile(t, path)))
		}
	}
	for _, path := range append(testenv.Must(filepath.Glob("../../*/*.go")), "../../countersign.go") {
		file := testenv.Must(parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly|parser.ParseComments))
		add(strings.ReplaceAll(file.Doc.Text(), "[", file.Name.Name+"."))
	}
	return words
}

// reasonOf returns the code that a constant stands for, or "".
func reasonOf(object types.Object) string {
	if c, ok := object.(*types.Const); ok && spell(c.Type()) == "attest.Reason" {
		return constant.StringVal(c.Val())
	}
	return ""
}

func publicPackages(t *testing.T) (public []*types.Package) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{if ne .Name "main"}}{{if .GoFiles}}{{.ImportPath}}{{end}}{{end}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	for path := range strings.FieldsSeq(string(listed)) {
		if strings.Contains(path, "/internal/") || strings.Contains(path, "/node_modules/") {
			continue
		}
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		public = append(public, pkg)
	}
	return public
}

// describe returns one line for each thing about an object that a program can rely on.
func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		line := fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val().ExactString())
		if spell(object.Type()) == "attest.Reason" {
			line += fmt.Sprint(", exit ", attest.ExitCode(attest.Reason(constant.StringVal(object.Val())).Errorf("")))
		}
		return []string{line}
	case *types.TypeName:
		return describeType(types.Unalias(object.Type()))
	}
	return []string{" " + spell(object.Type())}
}

func describeType(named types.Type) (lines []string) {
	switch shape := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, " struct")
		for i := range shape.NumFields() {
			if f := shape.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf(".%s %s %s", f.Name(), spell(f.Type()), shape.Tag(i))))
			}
		}
	case *types.Interface:
		// One more method would break whoever implements it.
		lines = append(lines, fmt.Sprintf(" interface of %d methods", shape.NumMethods()))
	default:
		lines = append(lines, " "+spell(shape))
	}
	if !types.IsInterface(named) {
		named = types.NewPointer(named)
	}
	for method := range types.NewMethodSet(named).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf(".%s %s", method.Obj().Name(), spell(method.Type())))
		}
	}
	return lines
}

// spell writes a type as a user would, and without the names of parameters.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	text := types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
	return strings.ReplaceAll(text, "internal/format.ID", "attest.ID")
}
