package brief

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/visible"
)

// Each way in which content reaches a terminal shows different contents differently,
// to a reader who cannot see white space at the end of a line.
func TestDifferentContentsLookDifferent(t *testing.T) {
	pieces := []string{"a", "1", " ", "\t", "\r", "\n", `"`, `\r`, "\u202e", "<U+202E>", "\xff", "<0xFF>", visible.ReturnSign, visible.SpaceSign}
	merge := func(patch string) *Brief {
		b := new(Brief)
		b.describeMerge(visible.Portable("commit 1\nresult 2\n" + patch))
		return b
	}
	argument := func(name, value string) *Brief {
		data, err := json.Marshal(map[string]string{name: value})
		if err != nil {
			return nil // an argument is UTF-8
		}
		all, _ := arguments(data, false)
		return &Brief{Arguments: all}
	}
	for way, show := range map[string]func(string) *Brief{
		"value": func(s string) *Brief { return argument("a", s) },
		"name":  func(s string) *Brief { return argument(s, "a") },
		"file name": func(s string) *Brief {
			if strings.Contains(s, "\n") {
				return nil // git quotes it
			}
			return merge("diff --git a/" + s + " b/" + s + "\n")
		},
		"file": func(s string) *Brief {
			patch := "diff --git a/f b/f\n@@ -0,0 +1 @@\n" + visible.Indent(s, "+")
			if !strings.HasSuffix(s, "\n") {
				patch += "\\ No newline at end of file\n"
			}
			return merge(patch)
		},
	} {
		random, seen := rand.New(rand.NewPCG(12, 2)), map[string]string{}
		for range 5000 {
			var content string
			for range random.IntN(5) {
				content += pieces[random.IntN(len(pieces))]
			}
			b := show(content)
			if b == nil {
				continue
			}
			var look string
			for line := range strings.Lines(b.Text(false)) {
				look += strings.TrimRight(line, " \t\r\n") + "\n"
			}
			if other, ok := seen[look]; ok && other != content {
				t.Fatalf("as a %s, %q and %q both look like\n%s", way, content, other, look)
			}
			seen[look] = content
		}
	}
}

func TestWhatIsNotShownIsAnnouncedFirst(t *testing.T) {
	const history = "commit 1\n    author A\n    \n    " + targets.BinaryLine + "1 bytes\ndiff --git a/gone b/gone\n" + targets.BinaryLine + "5000 bytes\nresult 2\n"
	for diff, want := range map[string]string{
		history: "gone is binary (5000 bytes).",
		history + "diff --git a/lib b/lib\n@@ -0,0 +1 @@\n+Subproject commit 3\n":    "lib is a submodule",
		history + "diff --git a/big b/big\n@@ -0,0 +1 @@\n+oid sha256:3\n+size 77\n": "big is kept in Git LFS (77 bytes",
		"diff --git a/a b/a\n": "The authors and messages of its commits",
	} {
		b := new(Brief)
		b.describeMerge(diff)
		if text := b.Text(false); !strings.HasPrefix(text, "Warning      Not shown. "+want) {
			t.Errorf("it does not begin with %q:\n%s", want, text)
		}
	}
}
