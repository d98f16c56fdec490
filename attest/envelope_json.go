package attest

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// MarshalJSON writes the envelope on one line.
func (e *Envelope) MarshalJSON() ([]byte, error) {
	return e.appendJSON(make([]byte, 0, e.usualSize())), nil
}

// usualSize is room enough for the JSON of most envelopes.
func (e *Envelope) usualSize() int {
	return base64.StdEncoding.EncodedLen(len(format.Bytes(e))) + 100 + 200*len(e.signatures)
}

func (e *Envelope) appendJSON(b []byte) []byte {
	b = base64.StdEncoding.AppendEncode(append(b, `{"payload":"`...), format.Bytes(e))
	b = appendQuoted(append(b, `","payloadType":`...), e.payloadType)
	b = append(b, `,"signatures":[`...)
	for i, s := range e.signatures {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, '{')
		if s.KeyID != "" {
			b = append(appendQuoted(append(b, `"keyid":`...), s.KeyID), ',')
		}
		b = base64.StdEncoding.AppendEncode(append(b, `"sig":"`...), s.Sig)
		b = append(b, `"}`...)
	}
	return append(b, "]}"...)
}

// appendQuoted writes a JSON string. Only a signer's hint can hold bytes that
// are not UTF-8, and those become U+FFFD.
func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, []byte(s))
	return b
}

// ParseEnvelope reads one DSSE envelope, of any payload type.
func ParseEnvelope(data []byte) (*Envelope, error) {
	if e := usualEnvelope(data); e != nil {
		return e, nil
	}
	var l line
	if err := json.Unmarshal(data, &l); err != nil {
		return nil, err
	}
	return l.envelope()
}

// A line holds the members that tell what a line of a packet is. They are
// untyped so that one of the wrong type costs no more than its own meaning.
type line struct {
	Payload     any `json:"payload"`
	PayloadType any `json:"payloadType"`
	Signatures  any `json:"signatures"`
	Type        any `json:"type"`
}

func (l *line) envelope() (*Envelope, error) {
	data, ok := unbase64(l.Payload)
	payloadType, typed := l.PayloadType.(string)
	if !ok || !typed {
		return nil, errors.New("not a DSSE envelope")
	}
	var signatures []signature
	list, _ := l.Signatures.([]any)
	for _, item := range list {
		member, _ := item.(map[string]any)
		if sig, ok := unbase64(member["sig"]); ok {
			hint, _ := member["keyid"].(string)
			signatures = append(signatures, signature{hint, sig})
		}
	}
	return wrap(payloadType, data).with(signatures)
}

// unbase64 reads either alphabet, padded or not.
func unbase64(v any) ([]byte, bool) {
	s, ok := v.(string)
	encoding := base64.RawStdEncoding
	if strings.ContainsRune(s, '-') || strings.ContainsRune(s, '_') {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(s, "=\r\n"))
	return data, ok && err == nil
}
