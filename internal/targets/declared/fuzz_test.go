package declared

import (
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/probe"
)

func every(value string) values { return func(string) (string, error) { return value, nil } }

// Whatever the declaration and the value, the request has the shape that a harmless value gives it.
func FuzzRequest(f *testing.F) {
	for _, value := range []string{"ord_1", "../x?y=1#z", "a\r\nHost: b", `","x":"`, "${other}", "12.50"} {
		f.Add(`{"write":{"url":"https://a.test/r/${order}?q=${/note}&z=1","headers":{"Key":"${effect_key}"},"json":{"n":["${/note}"]}}}`, value)
		f.Add(`{"write":{"method":"put","url":"http://127.0.0.1:1/${a}","form":{"a":"${a}"}},"read":{"url":"https://a.test/${a}","fields":{"a":"/a"}}}`, value)
		f.Add(`{"write":{"url":"https://a.test/","json":{"n":"${a:number}","t":"$${a}"}}}`, value)
	}
	f.Fuzz(func(t *testing.T, declaration, value string) {
		s, err := parse[request]([]byte(declaration))
		if err != nil {
			return
		}
		got, err := s.Write.fill(every(value), false)
		if err != nil {
			return
		}
		plain, err := s.Write.fill(every("1"), false)
		if err != nil {
			t.Fatalf("%q is accepted and 1 is not: %v", value, err)
		}
		sent, err := url.Parse(got.URL.String())
		if err != nil || sent.Scheme != plain.URL.Scheme || sent.Host != plain.URL.Host || sent.Fragment != "" ||
			strings.Count(sent.EscapedPath(), "/") != strings.Count(plain.URL.EscapedPath(), "/") ||
			strings.Count(sent.RawQuery, "&") != strings.Count(plain.URL.RawQuery, "&") {
			t.Errorf("%s became %s", plain.URL, got.URL)
		}
		if strays(sent.Path) && !strays(plain.URL.Path) {
			t.Errorf("%s climbs", got.URL)
		}
		for name := range got.Header {
			if strings.Count(got.Header.Get(name), "\n") != strings.Count(plain.Header.Get(name), "\n") {
				t.Errorf("the value adds a line to the header %s", name)
			}
		}
		if s.Write.JSON != nil && skeleton(t, got.Body) != skeleton(t, plain.Body) {
			t.Errorf("%q changes the shape of the body", value)
		}
	})
}

// skeleton returns the names and nesting of a JSON document.
func skeleton(t *testing.T, body io.Reader) string {
	var doc any
	anyNumber := json.UnmarshalFunc(func([]byte, *float64) error { return nil })
	if err := json.UnmarshalRead(body, &doc, json.WithUnmarshalers(anyNumber)); err != nil {
		t.Fatal(err)
	}
	var strip func(any) any
	strip = func(doc any) any {
		switch doc := doc.(type) {
		case map[string]any:
			for name := range doc {
				doc[name] = strip(doc[name])
			}
		case []any:
			for i := range doc {
				doc[i] = strip(doc[i])
			}
		default:
			return nil
		}
		return doc
	}
	text, err := json.Marshal(strip(doc), json.Deterministic(true))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A value neither adds an argument nor makes one an option.
func FuzzInvocation(f *testing.F) {
	for _, value := range []string{"v1", "--force", "", "a b\x00", "$(id)"} {
		f.Add(`{"write":{"argv":["deploy","${a}","--to=${/b}","--","${a}"],"stdin":"${a}"},"read":{"argv":["show","${a}"],"fields":{"a":"text"}}}`, value)
	}
	f.Fuzz(func(t *testing.T, declaration, value string) {
		s, err := parse[invocation]([]byte(declaration))
		if err != nil {
			return
		}
		got, _, err := s.Write.fill(every(value))
		if err != nil {
			return
		}
		plain, _, err := s.Write.fill(every("1"))
		if err != nil || len(got) != len(plain) {
			t.Fatalf("%q became %q: %v", plain, got, err)
		}
		option := func(arg string) string {
			if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") {
				return name
			}
			return ""
		}
		for i := 0; i < len(plain) && plain[i] != "--"; i++ {
			if option(got[i]) != option(plain[i]) || strings.Contains(got[i], "\x00") && !strings.Contains(plain[i], "\x00") {
				t.Errorf("%q became %q", plain[i], got[i])
			}
		}
	})
}

// What a probe picks from a reply never holds its credential.
func FuzzReply(f *testing.F) {
	const secret = "s3cr3t-t0ken"
	f.Add(`{"fields":{"amount":"/a/0","all":"text"},"version":"/v"}`, `{"a":[12.50],"v":"7"}`)
	f.Add(`{"fields":{"a":"/a","d":"sha256"}}`, `{"a":"s3cr3t\u002dt0ken"}`)
	f.Fuzz(func(t *testing.T, declaration, reply string) {
		var c Call
		if json.Unmarshal([]byte(declaration), &c) != nil || strings.Contains(declaration, secret) {
			return
		}
		if _, err := c.Define(); err != nil {
			return
		}
		reading, err := c.Pick(new(probe.Query), reply, []string{secret})
		if err != nil {
			if strings.Contains(err.Error(), secret) {
				t.Error(err)
			}
			return
		}
		for name, value := range reading.Fields {
			if strings.Contains(value+" "+reading.Version, secret) {
				t.Errorf("%s is %q, at version %q", name, value, reading.Version)
			}
		}
	})
}
