package declared

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// Where an observed value comes from, other than a JSON pointer into the reply.
const (
	wholeDigest = "sha256"
	wholeText   = "text"
)

// picks say what a probe takes from a reply.
type picks struct {
	Fields  map[string]string `json:"fields"`
	Version string            `json:"version"`
}

func (p picks) picked() picks { return p }

func (p picks) sources() []string {
	sources := slices.Collect(maps.Values(p.Fields))
	if p.Version != "" {
		sources = append(sources, p.Version)
	}
	return sources
}

func (p picks) check() error {
	if len(p.Fields) == 0 {
		return errors.New("it picks nothing from the reply: add fields, such as {status: /status}")
	}
	for _, source := range p.sources() {
		if source != wholeDigest && source != wholeText && (source == "" || !jsontext.Pointer(source).IsValid()) {
			return attest.BadInput.Errorf("%.60q is not %s, %s or a JSON pointer such as /status", source, wholeDigest, wholeText)
		}
	}
	return nil
}

// A reply takes any number of bytes, hashes them all, and keeps the first.
type reply struct {
	kept  []byte
	limit int
	cut   bool
	hash  hash.Hash
}

func newReply(limit int) *reply { return &reply{limit: limit, hash: sha256.New()} }

func (r *reply) Write(p []byte) (int, error) {
	n := min(len(p), r.limit-len(r.kept))
	r.kept, r.cut = append(r.kept, p[:n]...), r.cut || n < len(p)
	return r.hash.Write(p)
}

func (r *reply) String() string { return string(r.kept) }

// newReply keeps nothing of a download that is only hashed.
func (p picks) newReply() *reply {
	if slices.ContainsFunc(p.sources(), func(s string) bool { return s != wholeDigest }) {
		return newReply(format.MaxArguments)
	}
	return newReply(0)
}

// numbersAsWritten keeps 12.50 from becoming 12.5, and a long id from being
// rounded into another.
var numbersAsWritten = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, v *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	*v = string(text)
	return err
}))

func (p picks) read(q *probe.Query, r *reply, secrets targets.Secrets) (*probe.Reading, error) {
	if r.cut && r.limit > 0 {
		return nil, format.OverLimit("the target's reply", r.limit, "bytes")
	}
	digest, text := string(format.FromDigest(r.hash.Sum(nil))), bytes.TrimSpace(r.kept)
	var doc any
	if len(text) > 0 && slices.ContainsFunc(p.sources(), func(s string) bool { return s[0] == '/' }) {
		if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &doc, numbersAsWritten) != nil {
			return nil, attest.Unavailable.Errorf("the target's reply is not JSON, so no field can be picked from it")
		}
	}
	pick := func(source string) (value string, found bool) {
		switch source {
		case "":
		case wholeDigest:
			value, found = digest, true
		case wholeText:
			value, found = string(text), true
		default:
			value, found, _ = format.Pick(doc, source) // an object is not the value that was expected
		}
		// These are published, and must fit in a statement.
		if !utf8.ValidString(value) || len(value) > format.MaxObserved {
			return "", false
		}
		return value, found
	}
	reading := &probe.Reading{Fields: map[string]string{}, Raw: []byte(secrets.Redact(r.String()))}
	if r.limit == 0 {
		reading.Raw = []byte(digest)
	}
	leaks := func(source, value string) bool { return source != wholeDigest && secrets.Redact(value) != value }
	if version, _ := pick(p.Version); !leaks(p.Version, version) {
		reading.Version = version
	}
	// A value that is compared is published as it was read, or nothing is.
	for name, source := range p.Fields {
		value, found := pick(source)
		value = asDigest(name, value)
		switch {
		case !found:
		case slices.Contains(q.Compared[name], value), !leaks(source, value): // the first is public already
			reading.Fields[name] = value
		case len(q.Compared[name]) > 0:
			return nil, attest.Unavailable.Errorf("the target's %s is not as expected, and holds a credential, so it cannot be published", name)
		}
	}
	return reading, nil
}

// asDigest reads an artifact's digest in bare hex, as many registries give it.
func asDigest(field, value string) string {
	if id, err := format.ParseID("sha256:" + strings.ToLower(value)); err == nil && field == format.ArtifactField {
		return string(id)
	}
	return value
}
