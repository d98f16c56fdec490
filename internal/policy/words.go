package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func join(list []string) string { return strings.Join(list, ", ") }

// suggest tells someone who wrote name what they could have written.
func suggest(name string, known []string) string {
	known = known[:min(len(known), 100)]
	for limit := range min(len(name)/3, 2) + 1 {
		for _, k := range known {
			if within(limit, strings.ToLower(name), strings.ToLower(k)) {
				return fmt.Sprintf("Did you mean %s?", k)
			}
		}
	}
	return fmt.Sprintf("Use one of: %s.", join(known))
}

// within reports whether so many edits, or fewer, turn a into b.
func within(edits int, a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (within(edits-1, a[1:], b) || within(edits-1, a, b[1:]) || within(edits-1, a[1:], b[1:]))
}

// Lists of names serve as sets. Those that reach a binding are sorted, so that
// their order in a file never counts as a change.

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func minus(a, b []string) []string {
	return union(slices.DeleteFunc(slices.Clone(a), func(s string) bool { return slices.Contains(b, s) }))
}

func intersect(a, b []string) []string { return minus(a, minus(a, b)) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func each[T any](list []T, word func(T) string) (words []string) {
	for _, item := range list {
		words = append(words, word(item))
	}
	return words
}
