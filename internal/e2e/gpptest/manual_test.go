package gpptest

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// inInternal returns the files that fit a pattern, in any layer of internal.
func inInternal(pattern string) []string {
	top, _ := filepath.Glob("../../" + pattern)
	nested, _ := filepath.Glob("../../*/" + pattern)
	return append(top, nested...)
}

func TestTheConformanceTableNamesWhatExists(t *testing.T) {
	page := string(testenv.ReadFile(t, "../../../docs/conformance.md"))
	_, page, _ = strings.Cut(page, "## Requirements")
	files := regexp.MustCompile("`(\\w+/\\w+\\.go)`").FindAllStringSubmatch(page, -1)
	tests := regexp.MustCompile("`(\\w+)\\.(Test\\w+)`").FindAllStringSubmatch(page, -1)
	if len(files) == 0 || len(tests) == 0 {
		t.Fatal("the table names no code or no tests")
	}
	for _, file := range files {
		if len(inInternal(file[1])) == 0 {
			t.Errorf("there is no file %s", file[0])
		}
	}
	for _, test := range tests {
		if !slices.ContainsFunc(inInternal(test[1]+"/*_test.go"), func(path string) bool {
			return strings.Contains(string(testenv.ReadFile(t, path)), "\nfunc "+test[2]+"(")
		}) {
			t.Errorf("there is no test %s", test[0])
		}
	}
}
