package visible

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// decode reads a line as a person would: all that they can see of it, and no more.
func decode(shown string) string {
	shown = strings.TrimRight(shown, " \t\r")
	shown = strings.NewReplacer(TabSign+"\t", "\t", TabSign, "\t", "\t", " ", SpaceSign, " ", ReturnSign, "\r").Replace(shown)
	return Spelled.ReplaceAllStringFunc(shown, func(spelled string) string {
		m := Spelled.FindStringSubmatch(spelled)
		number, _ := strconv.ParseInt(m[2], 16, 32)
		times, _ := strconv.Atoi(m[3])
		unit := string(rune(number))
		if m[1] == "0x" {
			unit = string([]byte{byte(number)})
		}
		return strings.Repeat(unit, max(times, 1))
	})
}

func TestExactIsOneToOne(t *testing.T) {
	pieces := []string{
		"a", "e", "1", " ", "\t", "\r", "\n", "\x00", "\x1b", "\xff", "\xc3", "\xa9", "\ufffd", "\u202e", "\u200b", "\u00a0", "\u0301", "é",
		"<", ">", "*", "U+", "0x", "000D", "FF", "<U+000D>", "<0xFF>", "<U+0000*9>", `\r`, TabSign, SpaceSign, ReturnSign,
		"👩", "💻", "\u200d", "\ufe0f", "\u20e3", taggedFlags[0], "\U000e0067", blackFlag,
	}
	random := rand.New(rand.NewPCG(12, 4))
	for range 20_000 {
		var line string
		for range random.IntN(8) {
			line += strings.Repeat(pieces[random.IntN(len(pieces))], []int{1, 1, 1, 2, 9}[random.IntN(5)])
		}
		shown := Exact(line)
		if got := decode(shown); got != line {
			t.Fatalf("%q is shown as %q, which reads as %q", line, shown, got)
		}
		if guarded := Text(shown); guarded != shown || strings.ContainsAny(shown, "\r\n\x00\x1b\u202e\u200b") {
			t.Fatalf("%q is shown as %q, and then as %q", line, shown, guarded)
		}
	}
}

func TestOnlyWhatIsHiddenIsAnAlarm(t *testing.T) {
	for _, emoji := range []string{"👩‍💻", "👨‍👩‍👧‍👦", "🏳️‍🌈", "❤️", "⚠️", "🧑🏽‍🚀", "⛓️‍💥", "1️⃣", "🇸🇪", taggedFlags[1], "हिन्दी"} {
		if got := Exact(emoji); got != emoji {
			t.Errorf("%q is shown as %q", emoji, got)
		}
	}
	for _, line := range []string{"crlf\r", "\ttab", "space ", "<U+202E>", TabSign} {
		if shown := Exact(line); Hides(shown) || shown == line {
			t.Errorf("%q is shown as %q", line, shown)
		}
	}
	for _, line := range []string{"a\u200db", "a\ufe0f", "1\ufe0f", "❤\ufe0f\ufe0f", "😀\u200d😀", "😀\ufe01", blackFlag + "\U000e0068\U000e0069\U000e007f", "a\rb", "e\u0301", "\xff"} {
		if shown := Exact(line); !Hides(shown) {
			t.Errorf("%q is shown as %q", line, shown)
		}
	}
}
