// Package visible keeps other people's text from steering a terminal or from
// reading differently than it is.
//
// It has one notation: <U+202E> is a character, <0xFF> a byte that is not UTF-8,
// and <U+0000*1200> a run of either. Content that someone decides on goes
// through [Exact], once. [Text] and [Line] guard all other output, and change
// nothing that is already spelled out.
package visible

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Text spells out control characters, bidirectional overrides and all else
// that has no shape of its own, except line feeds and tabs.
func Text(s string) string {
	return spell(s, func(before string, r rune, after string) bool {
		return r != '\n' && r != '\t' && shapeless(before, r, after)
	})
}

// Line is [Text] for a value that must not pass for several lines or columns.
func Line(s string) string { return spell(s, shapeless) }

// Exact shows a line of content so that no other line is shown alike.
func Exact(line string) string { return Show(Portable(line)) }

// Portable is the first half of [Exact], and is one to one by itself. It uses
// no table that grows with Unicode, so every program makes the same bytes.
func Portable(s string) string {
	return spell(s, func(_ string, r rune, after string) bool {
		switch r {
		case '\n', '\t':
			return false
		case '<':
			return strings.HasPrefix(after, "U+") || strings.HasPrefix(after, "0x")
		}
		return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
	})
}

// These stand for white space that is ordinary, and would not be seen.
const (
	TabSign    = "⇥" // before each tab
	SpaceSign  = "␣" // for a space at the end of a line
	ReturnSign = "↵" // for a carriage return at the end of a line
)

// Show is the second half of [Exact], for a line that [Portable] made.
func Show(line string) string {
	line, crlf := strings.CutSuffix(line, "<U+000D>")
	line = spell(line, func(before string, r rune, after string) bool {
		if r < utf8.RuneSelf {
			return r != '\t' && unicode.IsControl(r)
		}
		return strings.ContainsRune(TabSign+SpaceSign+ReturnSign, r) || shapeless(before, r, after) || respelled(before, r)
	})
	body := strings.TrimRight(line, " ")
	line = strings.ReplaceAll(body, "\t", TabSign+"\t") + strings.Repeat(SpaceSign, len(line)-len(body))
	if crlf {
		line += ReturnSign
	}
	return line
}

// Spelled matches what this package has spelled out.
var Spelled = regexp.MustCompile(`<(U\+|0x)([0-9A-F]+)(?:\*(\d+))?>`)

// Hides reports whether the result of [Portable] or [Show] spells out something
// that could not be seen, rather than a character that only resembles the notation.
func Hides(spelled string) bool {
	for _, m := range Spelled.FindAllStringSubmatch(spelled, -1) {
		switch m[2] {
		case "003C", "21E5", "2423", "21B5":
		default:
			return true
		}
	}
	return false
}

func shapeless(before string, r rune, after string) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	hasShape := unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	return !hasShape && !shapesEmoji(before, r, after)
}

// respelled reports whether r makes a second spelling of a letter, as an accent after e does of é.
func respelled(before string, r rune) bool {
	_, size := utf8.DecodeLastRuneInString(before)
	last := before[len(before)-size:]
	return !norm.NFC.IsNormalString(string(r)) || norm.NFC.IsNormalString(last) && !norm.NFC.IsNormalString(last+string(r))
}

// A run of this many is spelled once, so that padding cannot scroll text away.
const longRun = 8

// spell writes the number of each character that hidden picks, and of each byte that is not UTF-8.
func spell(s string, hidden func(before string, r rune, after string) bool) string {
	var b strings.Builder
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		unit := s[i : i+size]
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<0x%02X", s[i])
		case hidden(s[:i], r, s[i+size:]):
			fmt.Fprintf(&b, "<U+%04X", r)
		default:
			b.WriteString(unit)
			i += size
			continue
		}
		n := 1
		for strings.HasPrefix(s[i+n*size:], unit) {
			n++
		}
		if n < longRun {
			n = 1
		} else {
			fmt.Fprintf(&b, "*%d", n)
		}
		b.WriteByte('>')
		i += n * size
	}
	return b.String()
}
