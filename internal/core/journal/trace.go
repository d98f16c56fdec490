package journal

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// A Traced is an entry with the line that it was read from.
type Traced struct {
	*format.Entry
	Line []byte
}

// Trace follows the hashes back from a tip through some lines, and returns the
// entries after the first n, oldest first. If it meets a gap, it returns those
// after the gap. They are as authentic as the tip.
func Trace(lines *format.Unsigned, tip format.Tip, n int64) (entries []Traced) {
	for id, length := tip.Hash, tip.Length; length > n; length-- {
		line := lines.Get(id)
		entry, err := format.DecodeEntry(line)
		if err != nil {
			break
		}
		entries, id = append(entries, Traced{entry, line}), entry.Previous
	}
	slices.Reverse(entries)
	return entries
}
