// Package visible keeps other people's text from steering a terminal or from
// reading differently than it is.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text spells out control characters, bidirectional overrides and all else
// that has no shape of its own, except line feeds and tabs.
func Text(s string) string { return reveal(s, "\n\t") }

// Line is [Text] for a value that must not pass for several lines or columns.
func Line(s string) string { return reveal(s, "") }

func reveal(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<0x%02X>", s[0])
		case strings.ContainsRune(keep, r) || unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, "<U+%04X>", r)
		}
		s = s[size:]
	}
	return b.String()
}
