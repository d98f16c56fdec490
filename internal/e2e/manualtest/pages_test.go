// Package manualtest holds the manual to the program: it runs the pages' shell
// blocks, and checks every other command and every link that they show.
package manualtest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

var checkout = os.DirFS(testenv.Checkout)

// A page is what the tests need of a Markdown file.
type page struct {
	anchors []string
	links   []string
	spans   []string // of code, inside sentences
	blocks  []block
}

// A block is fenced code, under the heading that has this anchor.
type block struct{ anchor, language, text string }

func readPage(t *testing.T, name string) page {
	t.Helper()
	return parsePage(testenv.ReadFile(t, testenv.Checkout, name))
}

func parsePage(source []byte) (p page) {
	var anchor string
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			anchor = newAnchor(plain(node, source), p.anchors)
			p.anchors = append(p.anchors, anchor)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, plain(node, source))
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{anchor, string(node.Language(source)), string(node.Lines().Value(source))})
		}
	})
	return p
}

func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}

// plain returns a node's text on one line, without its markup.
func plain(node ast.Node, source []byte) string {
	var b strings.Builder
	visit(node, func(node ast.Node) {
		if leaf, ok := node.(*ast.Text); ok {
			b.Write(leaf.Value(source))
		}
	})
	return strings.Join(strings.Fields(b.String()), " ")
}

var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

// newAnchor names a heading as GitHub does, given the anchors above it.
func newAnchor(heading string, taken []string) string {
	base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for n := 1; slices.Contains(taken, anchor); n++ {
		anchor = fmt.Sprint(base, "-", n)
	}
	return anchor
}

// filesUnder lists the files of a folder that are the project's own.
func filesUnder(t *testing.T, folder string) (names []string) {
	t.Helper()
	err := fs.WalkDir(checkout, folder, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !d.IsDir():
			names = append(names, name)
		case name != "." && (d.Name()[0] == '.' || slices.Contains([]string{"node_modules", "dist", "build", "__pycache__"}, d.Name())):
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

// allPages reads every Markdown file of the project.
func allPages(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	for _, name := range filesUnder(t, ".") {
		if path.Ext(name) == ".md" {
			pages[name] = readPage(t, name)
		}
	}
	if len(pages["README.md"].links) == 0 {
		t.Fatal("the README was not read")
	}
	return pages
}
