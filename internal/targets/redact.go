package targets

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/text/visible"
)

// Secrets are the credentials of one request.
type Secrets []string

// Token returns the secrets in the value of a header. It may come with its
// scheme and be echoed without, and a Basic one may be echoed decoded.
func Token(value string) Secrets {
	bare := value[strings.LastIndex(value, " ")+1:]
	secrets := Secrets{value, bare}
	if login, err := base64.StdEncoding.DecodeString(bare); err == nil && strings.HasPrefix(strings.ToLower(value), "basic ") {
		user, password, _ := strings.Cut(string(login), ":")
		secrets = append(secrets, string(login), cmp.Or(password, user)) // some services take a key as the user
	}
	return secrets
}

// Redact takes the credentials out of what a target sent back, in each of their
// forms and under any of the escapings. It leaves all other bytes as they are.
func (s Secrets) Redact(text string) string {
	var all []string
	for _, secret := range s {
		all = append(all, forms(secret)...)
	}
	if len(all) == 0 {
		return text
	}
	const layers = 3 // such as a URL, in HTML, in JSON
	found := find(text, slices.Compact(slices.Sorted(slices.Values(all))), layers)
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, at := range found {
		if at.from >= done {
			out.WriteString(text[done:at.from] + "[credential]")
		}
		done = max(done, at.to)
	}
	return out.String() + text[done:]
}

// Quote makes what a target said fit for one line of a message.
func (s Secrets) Quote(text string) string {
	const most = 600
	text = strings.Join(strings.Fields(s.Redact(text)), " ")
	if len(text) > most {
		text = text[:most] + "…"
	}
	return visible.Line(text)
}

// forms returns a secret as it is, as a form sends it, on one line, in hex, and
// in base64 wherever in a longer text it may fall.
func forms(secret string) []string {
	if secret == "" {
		return nil
	}
	inHex := hex.EncodeToString([]byte(secret))
	derived := []string{inHex, strings.ToUpper(inHex), strings.ReplaceAll(secret, "\n", "")}
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		derived = append(derived, alphabet.EncodeToString([]byte(secret)))
		for before := range 3 {
			// Only the characters whose six bits all come from the secret.
			encoded := alphabet.EncodeToString(append(make([]byte, before), secret...))
			derived = append(derived, encoded[(8*before+5)/6:8*(before+len(secret))/6])
		}
	}
	const byChance = 6 // a shorter form would be found in any text
	derived = slices.DeleteFunc(derived, func(form string) bool { return len(form) < byChance })
	return append(derived, secret, strings.ReplaceAll(secret, " ", "+"))
}

// An escaping is a way to spell characters. Its undo returns anything else as it is.
type escaping struct {
	pattern *regexp.Regexp
	undo    func(string) string
}

var escapings = []escaping{
	{regexp.MustCompile(`\\(?:u[dD][89abAB]\w\w\\u\w{4}|u\w{4}|x\w\w|.)`), func(s string) string {
		if text, err := jsontext.AppendUnquote(nil, `"`+s+`"`); err == nil {
			return string(text)
		}
		if text, err := strconv.Unquote(`"` + s + `"`); err == nil {
			return text
		}
		return s[1:]
	}},
	{regexp.MustCompile(`%[[:xdigit:]]{2}`), func(s string) string {
		text, _ := url.PathUnescape(s) // the pattern admits only what is well formed
		return text
	}},
	{regexp.MustCompile(`&#?\w+;`), html.UnescapeString},
	{regexp.MustCompile(`\r?\n`), func(string) string { return "" }}, // base64 and hex come wrapped
}

// A span is a range of bytes.
type span struct{ from, to int }

// find returns where text holds any of the forms, under up to this many escapings.
func find(text string, forms []string, layers int) (found []span) {
	for _, form := range forms {
		for at := 0; ; {
			i := strings.Index(text[at:], form)
			if i < 0 {
				break
			}
			at += i + len(form)
			found = append(found, span{at - len(form), at})
		}
	}
	if layers == 0 {
		return found
	}
	for _, e := range escapings {
		plain, edits := e.decode(text)
		if plain == text {
			continue
		}
		for _, at := range find(plain, forms, layers-1) {
			found = append(found, span{origin(edits, at.from).from, origin(edits, at.to-1).to})
		}
	}
	return found
}

// An edit says which bytes of a text became which of its decoded form.
type edit struct{ was, is span }

func (e escaping) decode(text string) (string, []edit) {
	var plain strings.Builder
	var edits []edit
	done := 0
	for _, at := range e.pattern.FindAllStringIndex(text, -1) {
		plain.WriteString(text[done:at[0]])
		from := plain.Len()
		plain.WriteString(e.undo(text[at[0]:at[1]]))
		edits, done = append(edits, edit{span{at[0], at[1]}, span{from, plain.Len()}}), at[1]
	}
	return plain.String() + text[done:], edits
}

// origin returns the bytes that a decoded byte came from.
func origin(edits []edit, i int) span {
	next, _ := slices.BinarySearchFunc(edits, i+1, func(e edit, i int) int { return cmp.Compare(e.is.from, i) })
	if next > 0 {
		last := edits[next-1]
		if i < last.is.to {
			return last.was
		}
		i += last.was.to - last.is.to
	}
	return span{i, i + 1}
}
