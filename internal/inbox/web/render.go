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
		"prose": prose, "initial": initial, "tone": tone, "path": actionPath, "join": strings.Join,
		"count": english.Count[int], "count64": english.Count[int64], "span": brief.Span, "past": func(verdict string) string { return past[verdict] },
		"words": func(s string) []string { return strings.Split(s, " ") },
		"at":    at, "dated": dated, "standing": standingPath, "renamed": renamed,
		"pair": func(first, second any) any { return struct{ First, Second any }{first, second} },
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
	Suspensions []api.Suspension
	Near        []api.Allowance
	Data        any

	now time.Time
}

func (q *request) render(status int, name, title string, data any) error {
	p := &page{Name: name, Title: title, Root: q.Root, Origin: q.Origin, Me: q.me, Pulse: q.beat, Data: data, now: q.Now()}
	if q.session != nil && name != "error" {
		restrained, err := q.session.Restraints(q.ctx)
		if err != nil {
			return err
		}
		p.Suspensions, p.Near = restrained.Suspensions, restrained.Near
	}
	var out strings.Builder
	if err := pages()[name].Execute(&out, p); err != nil {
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

// prose sets a message as a sentence. A reason that it quotes keeps its line breaks.
func prose(message string) template.HTML {
	text := command.ReplaceAllString(string(dated(sentence(message))), "<code>$1</code>")
	return template.HTML(strings.ReplaceAll(text, "\n", "<br>"))
}

var command = regexp.MustCompile("`(countersign [^`<]*)`")

// dated is text with its times as people write them.
func dated(text string) template.HTML {
	return template.HTML(timestamp.ReplaceAllStringFunc(string(highlight(visible.Text(text))), func(text string) string {
		var t format.Time
		if t.UnmarshalText([]byte(text)) != nil {
			return text
		}
		return string(at(t))
	}))
}

// at writes a time in UTC, which the script puts in the reader's own zone.
func at(t format.Time) template.HTML {
	return timeElement(t, "local", t.Std().Format("2 Jan 2006, 15:04 UTC"))
}

func timeElement(t format.Time, class, text string) template.HTML {
	return template.HTML(`<time class="` + class + `" datetime="` + t.String() + `" title="` + t.String() + `">` + html.EscapeString(text) + `</time>`)
}

// renamed returns the name that a diff gives a file which it renames, or "".
func renamed(f brief.File) string {
	for _, l := range f.Lines {
		if name, ok := strings.CutPrefix(l.Text, "rename to "); ok && l.Kind == brief.Meta {
			return name
		}
	}
	return ""
}

// sentence turns a message into one. A first word that may be someone's name stays as it is.
func sentence(message string) string {
	first, _, _ := strings.Cut(message, " ")
	if strings.Contains(" a an it its it's no the that this there what you say binding doctrine passkeys resuming ", " "+first+" ") && first != "" {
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
	case api.Waiting, api.Stalled, api.Stranded, format.Unresolved, format.Hold, format.Escalate:
		return "warn"
	}
	return "plain"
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
	return timeElement(t, "relative", text)
}
