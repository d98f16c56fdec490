package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

//go:embed pages
var files embed.FS

// pages is parsed on first use, so that no other command pays for it.
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"show": visible.Line, "sentence": sentence, "words": func(s string) string { return strings.ReplaceAll(s, "_", " ") },
		"when":  func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05") },
		"round": func(x float64) string { return fmt.Sprintf("%.1f", x) },
		"count": english.Count[int64], "number": english.Number, "fraction": fraction, "value": value, "isRate": isRate, "share": share,
		"approvers": approvers, "binding": bindingName, "pairs": visible.Pairs, "outcome": outcomeOf, "place": place,
		"kind": kindWords, "why": why, "covers": covers, "bounds": bounds, "admitted": admitted, "use": use, "reliable": reliable,
		"nth":    func(i int) int { return i + 1 },
		"source": source, "unproved": unproved, "job": jobWord, "releasers": releasers, "release": releaseStory,
	}).ParseFS(files, "pages/*"))
})

// sentence gives a message its full stop.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if word, _, _ := strings.Cut(message, " "); strings.Contains(" the a an it its this that there no by entry commit binding action ", " "+word+" ") {
		message = string(unicode.ToUpper(first)) + message[size:] // any other word may be a name
	}
	return visible.Line(strings.TrimSuffix(message, ".") + ".")
}

func render(page string, data any) ([]byte, error) {
	var out bytes.Buffer
	err := pages().ExecuteTemplate(&out, page, data)
	return out.Bytes(), err
}

// HTML returns an audit as one page, which needs no other file and no script.
func (a *Audit) HTML() ([]byte, error) { return render("audit.html", a) }

// HTML returns the verdicts on packets as one such page.
func HTML(packets []Packet, now time.Time) ([]byte, error) {
	return render("packet.html", struct {
		Packets []Packet
		Now     time.Time
		Limits  []string
	}{packets, now, packetLimits})
}
