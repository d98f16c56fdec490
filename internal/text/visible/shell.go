package visible

import "strings"

// ShellWord returns text in the quotes that a POSIX shell reads as exactly that one word.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
