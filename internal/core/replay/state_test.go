package replay

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/internal/format"
)

func TestStateGivesBackWhatItWasGiven(t *testing.T) {
	id := string(format.Sum(nil))
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{id, id[:70], strings.ToUpper(id[7:]), idPrefix, idPrefix + strings.Repeat("f", 65)}))
	rapid.Check(t, func(t *rapid.T) {
		s, key := NewState(), rapid.SampledFrom([]string{"key", "action/" + id}).Draw(t, "key")
		for range 3 {
			value := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
			s.Set(key, value)
			if s.Get(key) != value || s.Get("other") != "" {
				t.Fatalf("got %q", s.Get(key))
			}
		}
	})
}
