package visible

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	joiner    = '\u200d'
	asText    = '\ufe0e'
	asEmoji   = '\ufe0f'
	keycap    = '\u20e3'
	blackFlag = "🏴"

	// joined holds what can follow a joiner in an emoji.
	joined = "♀♂⚕⚖✈❤⚧☠❄⬛↔↕➡🌾🍳🍼🎄🎓🎤🎨🏫🏭💻💼🔧🔬🚀🚒🦯🦰🦱🦲🦳🦼🦽🤝💋👦👧👨👩🧑🧒🫲🌈🦺🔥🩹🗨💨💫🌫🟩🟫💥🩰🐰"
)

// The flags of England, Scotland and Wales. Any other tags are hidden text.
var taggedFlags = []string{
	blackFlag + "\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	blackFlag + "\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	blackFlag + "\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

// shapesEmoji reports whether a character with no shape is part of an emoji where it stands.
func shapesEmoji(before string, r rune, after string) bool {
	last, size := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case r == asEmoji && next == keycap:
		return strings.ContainsRune("#*0123456789", last)
	case r == asEmoji, r == asText:
		return pictograph(last)
	case r == joiner:
		if last == asEmoji {
			last, _ = utf8.DecodeLastRuneInString(before[:len(before)-size])
		}
		return pictograph(last) && strings.ContainsRune(joined, next)
	}
	for _, flag := range taggedFlags {
		for i, tag := range flag {
			if tag == r && strings.HasSuffix(before, flag[:i]) && strings.HasPrefix(after, flag[i+utf8.RuneLen(tag):]) {
				return true
			}
		}
	}
	return false
}

func pictograph(r rune) bool {
	inBlock := 0x2194 <= r && r <= 0x21aa || 0x231a <= r && r <= 0x23fa || 0x25aa <= r && r <= 0x27bf || 0x2b05 <= r && r <= 0x2b55 || 0x1f000 <= r && r <= 0x1faff
	return inBlock && unicode.IsSymbol(r) || strings.ContainsRune("©®‼⁉™ℹⓂ⤴⤵〰〽㊗㊙", r)
}
