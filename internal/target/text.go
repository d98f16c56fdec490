package target

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable writes as escapes whatever is not UTF-8, or would move a cursor or
// reorder a line. Tabs and line feeds stay.
func Printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		switch {
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\n', r == '\t':
			b.WriteRune(r)
		case n == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case unicode.IsControl(r), r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}
