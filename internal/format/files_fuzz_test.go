package format

import (
	"io/fs"
	"strings"
	"testing"
)

// A list has one spelling, and its names stay inside a folder and apart on any file system.
func FuzzFiles(f *testing.F) {
	digest := string(Sum(nil))
	f.Add("a b.tgz 0 " + digest + "\nbin/.App 12 " + digest + "\n")
	f.Add("a 1 " + digest + "\nA/b 1 " + digest + "\n../c 1 " + digest + "\n")
	f.Fuzz(func(t *testing.T, list string) {
		files, err := ParseFiles(list)
		if err != nil {
			return
		}
		if again, err := ListFiles(files); err != nil || again != list {
			t.Errorf("%q became %q: %v", list, again, err)
		}
		for i, file := range files {
			if !fs.ValidPath(file.Name) || strings.ContainsAny(file.Name, `\:%?#`) || file.Name[0] == '-' {
				t.Errorf("it takes the name %q", file.Name)
			}
			for j, other := range files {
				if i != j && strings.HasPrefix(strings.ToLower(other.Name)+"/", strings.ToLower(file.Name)+"/") {
					t.Errorf("it takes both %q and %q", file.Name, other.Name)
				}
			}
		}
	})
}
