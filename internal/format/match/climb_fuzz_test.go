package match

import (
	"net/url"
	"strings"
	"testing"
)

// A .. segment is found wherever it is, and however often the path is percent-encoded.
func FuzzClimbs(f *testing.F) {
	f.Add("a/b", "c", uint8(0))
	f.Add("%2", "%", uint8(3))
	f.Fuzz(func(t *testing.T, before, after string, encodings uint8) {
		path := before + "/../" + after
		for range encodings % 4 {
			path = strings.ReplaceAll(url.PathEscape(path), ".", "%2E")
		}
		if !Climbs(path) {
			t.Errorf("%q does not climb", path)
		}
	})
}
