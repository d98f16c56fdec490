package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestASetHasOneSpellingAndSafeNames(t *testing.T) {
	t.Parallel()
	digest := Sum(nil)
	list := func(names ...string) (string, error) {
		var files []File
		for _, name := range names {
			files = append(files, File{name, 7, digest})
		}
		return ListFiles(files)
	}
	good, err := list("b/My App+1.dmg", "A", ".well-known/x")
	files, again := ParseFiles(good)
	if err != nil || again != nil || !slices.Equal(files, []File{{".well-known/x", 7, digest}, {"A", 7, digest}, {"b/My App+1.dmg", 7, digest}}) {
		t.Fatal(files, err, again)
	}
	var crowd []string
	for i := range MaxFiles + 1 {
		crowd = append(crowd, fmt.Sprint(i))
	}
	for _, names := range [][]string{
		nil, crowd, {""}, {".."}, {"a/../b"}, {"/a"}, {"a//b"}, {`a\b`}, {"-rf"}, {"@a"}, {"a?b"}, {"a#b"}, {"%2e"}, {"a\nb"}, {"a."}, {"a "}, {"c:"}, {"é"},
		{strings.Repeat("a", MaxFileName+1)}, {"a", "A"}, {"a", "a.b", "A/b"},
	} {
		if _, err := list(names...); err == nil {
			t.Errorf("%.20q is taken", names[:min(3, len(names))])
		}
	}
	for _, edit := range [][2]string{{" 7 ", " 07 "}, {" 7 ", " -7 "}, {"\n", "\r\n"}, {"A ", "c "}, {" sha256:", " sha1:"}} {
		if _, err := ParseFiles(strings.Replace(good, edit[0], edit[1], 1)); err == nil {
			t.Errorf("it is read with %q", edit[1])
		}
	}
}
