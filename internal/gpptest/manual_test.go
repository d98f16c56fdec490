package gpptest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testenv"
)

func TestTheConformanceTableNamesWhatExists(t *testing.T) {
	page := string(testenv.ReadFile(t, "../../docs/conformance.md"))
	_, page, _ = strings.Cut(page, "## Requirements")
	files := regexp.MustCompile("`(\\w+/\\w+\\.go)`").FindAllStringSubmatch(page, -1)
	tests := regexp.MustCompile("`(\\w+)\\.(Test\\w+)`").FindAllStringSubmatch(page, -1)
	if len(files) == 0 || len(tests) == 0 {
		t.Fatal("the table names no code or no tests")
	}
	for _, file := range files {
		if _, err := os.Stat(filepath.Join("..", file[1])); err != nil {
			t.Error(err)
		}
	}
	for _, test := range tests {
		sources, _ := filepath.Glob(filepath.Join("..", test[1], "*_test.go"))
		if !slices.ContainsFunc(sources, func(path string) bool {
			return strings.Contains(string(testenv.ReadFile(t, path)), "\nfunc "+test[2]+"(")
		}) {
			t.Errorf("there is no test %s", test[0])
		}
	}
}
