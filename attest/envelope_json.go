package attest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
)

// MarshalJSON writes the envelope on one line.
func (e *Envelope) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Payload     []byte      `json:"payload"`
		PayloadType string      `json:"payloadType"`
		Signatures  []signature `json:"signatures"`
	}{format.Bytes(e), e.payloadType, e.signatures})
}

// ParseEnvelope reads one DSSE envelope, of any payload type.
func ParseEnvelope(data []byte) (*Envelope, error) {
	if e := parseUsual(data); e != nil {
		return e, nil
	}
	var l line
	if err := json.Unmarshal(data, &l); err != nil {
		return nil, err
	}
	return l.envelope()
}

// parseUsual returns nil unless text is byte for byte what we write for a
// statement with one signature. Nearly every line is, and reading it as JSON
// would cost a fifth as much as checking its signature.
func parseUsual(text []byte) *Envelope {
	var values [3][]byte
	for i, before := range [...]string{`{"payload":"`, `,"payloadType":"` + format.PayloadType + `","signatures":[{"keyid":"`, `,"sig":"`} {
		rest, ok := bytes.CutPrefix(text, []byte(before))
		if !ok {
			return nil
		}
		values[i], text, _ = bytes.Cut(rest, []byte(`"`))
	}
	// These admit no backslash or control character, so each is a whole JSON string.
	data, errData := padded(values[0])
	keyID, errKey := ParseID(string(values[1]))
	sig, errSig := padded(values[2])
	if cmp.Or(errData, errKey, errSig) != nil || string(bytes.TrimRight(text, "\r\n")) != "}]}" {
		return nil
	}
	e := wrap(format.PayloadType, data)
	e.signatures = []signature{{string(keyID), sig}}
	return e
}

// padded reads standard base64 without the line breaks that Go would skip.
func padded(text []byte) ([]byte, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil && base64.StdEncoding.EncodedLen(len(data)) != len(text) {
		err = errors.New("a line break")
	}
	return data, err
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
