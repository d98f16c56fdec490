package web

import (
	"html"
	"html/template"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// pages holds each page with the layout. They are parsed on first use, since
// most commands serve none.
var pages = sync.OnceValue(func() map[string]*template.Template {
	funcs := template.FuncMap{
		"text":  func(s string) template.HTML { return highlight(visible.Text(s)) },
		"line":  func(s string) template.HTML { return highlight(visible.Line(s)) },
		"exact": func(s string) template.HTML { return highlight(visible.Exact(s)) },
		"prose": prose, "mood": mood, "initial": initial, "tone": tone, "path": actionPath, "join": strings.Join,
		"count": english.Count[int], "span": brief.Span, "past": func(verdict string) string { return past[verdict] },
		"rows": func(p *page, title string, briefs []*brief.Brief) any { return rows{p, title, briefs} },
	}
	all := map[string]*template.Template{}
	names, _ := fs.Glob(files, "pages/*.html") // the pattern is sound
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.New("layout.html").Funcs(funcs).ParseFS(files, "pages/layout.html", name))
	}
	return all
})

// A page is what every template is given.
type page struct {
	Name, Title string
	Root        attest.ID
	Origin      Origin
	Me          *signed.Certificate
	Pulse       string
	Data        any

	now time.Time
}

type rows struct {
	Page   *page
	Title  string
	Briefs []*brief.Brief
}

func (q *request) render(status int, name, title string, data any) error {
	var out strings.Builder
	if err := pages()[name].Execute(&out, &page{name, title, q.Root, q.Origin, q.me, q.beat, data, q.Now()}); err != nil {
		return attest.Unavailable.Errorf("page %s: %v", name, err)
	}
	q.send(status, "text/html; charset=utf-8", reveal(out.String()))
	return nil
}

// reveal spells out the invisible characters of a whole page, so that no value
// can hide one for want of "text" or "line" in its template.
func reveal(document string) []byte {
	return []byte(notASCII.ReplaceAllStringFunc(document, func(s string) string { return html.EscapeString(visible.Text(s)) }))
}

// notASCII takes a keycap's digit too, so that each emoji is judged whole.
var notASCII = regexp.MustCompile(`[#*0-9]?[^\t\n -~]+`)

var spelledOut = regexp.MustCompile(strings.NewReplacer("<", "&lt;", ">", "&gt;").Replace(visible.Spelled.String()))

var signs = regexp.MustCompile("[" + visible.TabSign + visible.SpaceSign + visible.ReturnSign + "]+")

// highlight escapes text, marks what package visible spelled out in it, and dims its signs for white space.
func highlight(text string) template.HTML {
	text = spelledOut.ReplaceAllString(html.EscapeString(text), "<mark>$0</mark>")
	return template.HTML(signs.ReplaceAllString(text, `<span class="sign">$0</span>`))
}

var timestamp = regexp.MustCompile(`\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// prose sets a message as a sentence, with its times as people write them.
func prose(message string) template.HTML {
	return template.HTML(timestamp.ReplaceAllStringFunc(string(highlight(visible.Line(sentence(message)))), func(text string) string {
		var t format.Time
		if t.UnmarshalText([]byte(text)) != nil {
			return text
		}
		return string(timeElement(t, t.Std().Format("2 Jan 2006, 15:04 UTC")))
	}))
}

func timeElement(t format.Time, text string) template.HTML {
	return template.HTML(`<time datetime="` + t.String() + `" title="` + t.String() + `">` + html.EscapeString(text) + `</time>`)
}

// sentence turns a message into one. A first word that may be someone's name stays as it is.
func sentence(message string) string {
	first, _, _ := strings.Cut(message, " ")
	if strings.Contains(" a an it its it's no the that this there what you say binding doctrine passkeys ", " "+first+" ") && first != "" {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}

func initial(name string) string {
	r, _ := utf8.DecodeRuneInString(name)
	return string(unicode.ToUpper(r))
}

var past = map[string]string{format.Admit: "approved", format.Refuse: "refused", format.Hold: "put it on hold", format.Escalate: "escalated"}

// tone returns the class that colours a state or a verdict.
func tone(word string) string {
	switch word {
	case api.Ready, format.Confirmed, format.Admit:
		return "good"
	case api.Refused, format.Failed, format.Refuse:
		return "bad"
	case api.Waiting, format.Unresolved, format.Hold, format.Escalate:
		return "warn"
	}
	return "plain"
}

// mood returns the class that colours an action. A write that landed after its
// release is confirmed, and is bad news all the same.
func mood(b *brief.Brief) string {
	if b.Voided {
		return "bad"
	}
	if b.Landed {
		return "bad"
	}
	return tone(b.State)
}

// When words a time by its distance from now, and keeps the exact one at hand.
func (p *page) When(t format.Time) template.HTML {
	d := t.Std().Sub(p.now)
	unit := time.Minute
	if d.Abs() >= 48*time.Hour {
		unit = 24 * time.Hour
	} else if d.Abs() >= time.Hour {
		unit = time.Hour
	}
	var text string
	switch span := d.Abs().Round(unit); {
	case span == 0 && d > 0:
		text = "in seconds"
	case span == 0:
		text = "just now"
	case d > 0:
		text = "in " + brief.Span(span)
	default:
		text = brief.Span(span) + " ago"
	}
	return timeElement(t, text)
}
