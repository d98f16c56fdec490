package visible

import "testing"

func TestReveal(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 😀":        "plain é 日本 😀",
		"a\n\tb":              "a\n\tb",
		"\x1b[2J\r\x7f\u009b": "<U+001B>[2J<U+000D><U+007F><U+009B>",
		"pay\u202e001\u2066":  "pay<U+202E>001<U+2066>",
		"a\u200b\u3164\u00a0": "a<U+200B><U+3164><U+00A0>",
		"\U000e0041\xff":      "<U+E0041><0xFF>",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("a\n\tb"); got != "a<U+000A><U+0009>b" {
		t.Errorf("Line gives %q", got)
	}
}
