package report

import (
	"regexp"
	"strings"

	"github.com/countersign/countersign/internal/text/visible"
)

// formulaMarks begin a formula in one spreadsheet or another.
const formulaMarks = "=+-@＝＋－＠"

// inert puts an apostrophe before whatever a spreadsheet could take for a
// formula. In many locales a semicolon begins a new cell, so it does so there too.
func inert(cell string) string {
	pieces := strings.Split(visible.Line(cell), ";")
	for i, piece := range pieces {
		if strings.IndexAny(strings.TrimLeft(piece, ` "`), formulaMarks) == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}

var (
	// amount matches a plain decimal whose whole part a spreadsheet keeps to the digit.
	amount = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$`)
	// numeral matches more that it would take for a number, and change: 007, 1e5, or an account of 20 digits.
	numeral = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)
)

// fieldCell leaves an amount as a number, to be summed, and keeps any other value as text.
func fieldCell(value string) string {
	switch {
	case amount.MatchString(value):
		return value
	case numeral.MatchString(value):
		return "'" + value
	}
	return inert(value)
}

// oneCell returns fields as name=value, with quotes around whatever could pass for another pair.
func oneCell(fields map[string]string) string {
	var pairs []string
	for _, pair := range visible.Pairs(fields) {
		for i, text := range pair {
			if strings.ContainsAny(text, ` ="`) {
				pair[i] = quoted(text)
			}
		}
		pairs = append(pairs, pair[0]+"="+pair[1])
	}
	return strings.Join(pairs, " ")
}
