package match

import (
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// Confined returns nil if no rule of m holds only because a wildcard stands for
// a .. segment. Every new action must pass both this and [Check]. They are apart
// because evidence of format version 1 was held to Check alone.
func Confined(m format.Match, fields map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		pattern, value := m[name].Pattern, fields[name]
		if pattern == "" {
			continue
		}
		n := climbs(value)
		spelledOut := func(alternative string) bool { return climbs(alternative) >= n && glob(alternative, value) }
		if n > 0 && !slices.ContainsFunc(strings.Split(pattern, "|"), spelledOut) {
			return fmt.Errorf("%s is %.200q, and no wildcard of %q stands for a .. segment", name, value, pattern)
		}
	}
	return nil
}

// Climbs reports whether a file system, a server or a program might find a ..
// segment in a path or an address. It is the one such check.
func Climbs(path string) bool { return climbs(path) > 0 }

var (
	// lookalikes are what some reader takes for a dot or a slash, or leaves out.
	lookalikes = strings.NewReplacer(
		`\`, "/", "\uff0f", "/", "\uff3c", "/", "\xc0\xaf", "/", "\xc1\x9c", "/", "%u002f", "/", "%u005c", "/",
		"\uff0e", ".", "\u2024", ".", "\ufe52", ".", "\u2025", "..", "\xc0\xae", ".", "%u002e", ".",
	)
	// A segment ends where a query, a parameter or the next word begins. A path
	// also starts after a scheme, a drive, an option's name or another word.
	parent = regexp.MustCompile(`^\s*\.[\t\r\n]*\.(?:[\s\x00?#;/]|$)|[\s:=?#"']\.\./$`)
)

func climbs(path string) (n int) {
	for segment := range strings.SplitAfterSeq(lookalikes.Replace(unescape(path)), "/") {
		if strings.Count(segment, ".") > 1 && parent.MatchString(segment) {
			n++
		}
	}
	return n
}

// unescape undoes percent-encoding however many times it was applied, in one
// pass. It also puts ASCII letters in lower case.
func unescape(text string) string {
	out := make([]byte, 0, len(text))
	for _, b := range []byte(text) {
		for len(out) > 1 && out[len(out)-2] == '%' {
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], []byte{out[len(out)-1], b}); err != nil {
				break
			}
			out, b = out[:len(out)-2], decoded[0]
		}
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		out = append(out, b)
	}
	return string(out)
}
