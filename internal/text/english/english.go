// Package english writes numbers for people.
package english

import (
	"strconv"
	"strings"
)

// Count returns a number with its noun, such as "1 action" or "1,200 entries".
func Count[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); ok && n != 1 {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Number groups the digits of n in threes.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
