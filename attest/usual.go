package attest

import (
	"bytes"
	"encoding/base64"

	"github.com/countersign/countersign/internal/format"
)

// Nearly all input is byte for byte what this package wrote, and reading that
// as general JSON would cost a fifth as much as checking its signatures. The
// functions here accept only that spelling, and leave the rest to the general reader.

// usualSet returns nil unless data is what [Set.Bytes] or [Set.MarshalJSON] writes.
func usualSet(data []byte) *Set {
	s := new(Set)
	data, array := bytes.CutPrefix(data, []byte("["))
	for {
		rest, ok := s.cutUsual(data)
		if !ok {
			return nil
		}
		if array && string(rest) == "]" || !array && string(rest) == "\n" {
			return s
		}
		if len(rest) == 0 || array && rest[0] != ',' || !array && rest[0] != '\n' {
			return nil
		}
		data = rest[1:]
	}
}

// cutUsual adds the line with which data begins, and returns what follows it.
func (s *Set) cutUsual(data []byte) (rest []byte, ok bool) {
	if e, rest := cutUsualEnvelope(data); e != nil {
		return rest, s.merge(e) == nil
	}
	return format.LinesOf(s).Cut(data)
}

// usualEnvelope returns nil unless text is what [Envelope.MarshalJSON] writes
// for a signed statement.
func usualEnvelope(text []byte) *Envelope {
	e, rest := cutUsualEnvelope(text)
	if len(bytes.TrimRight(rest, "\r\n")) > 0 {
		return nil
	}
	return e
}

func cutUsualEnvelope(text []byte) (_ *Envelope, rest []byte) {
	data, text, ok := cutBase64(text, `{"payload":"`)
	if !ok {
		return nil, nil
	}
	var signatures []signature
	before := `,"payloadType":"` + format.PayloadType + `","signatures":[{"keyid":"`
	for len(signatures) < format.MaxSignatures {
		var s signature
		s, text, ok = cutSignature(text, before)
		if !ok || holds(signatures, s) {
			break
		}
		signatures, before = append(signatures, s), `},{"keyid":"`
		if rest, last := bytes.CutPrefix(text, []byte("}]}")); last {
			e := wrap(format.PayloadType, data)
			e.signatures = signatures
			return e, rest
		}
	}
	return nil, nil
}

func cutSignature(text []byte, before string) (_ signature, rest []byte, ok bool) {
	hint, text, ok := cutString(text, before)
	if !ok {
		return signature{}, nil, false
	}
	keyID, err := ParseID(string(hint))
	if err != nil {
		return signature{}, nil, false
	}
	sig, rest, ok := cutBase64(text, `,"sig":"`)
	return signature{string(keyID), sig}, rest, ok
}

// cutBase64 reads standard base64, without the line breaks that Go would skip.
func cutBase64(text []byte, before string) (data, rest []byte, ok bool) {
	encoded, rest, ok := cutString(text, before)
	if !ok {
		return nil, nil, false
	}
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	return data, rest, err == nil && base64.StdEncoding.EncodedLen(len(data)) == len(encoded)
}

// cutString returns what lies between a prefix and the next quotation mark. Its
// callers admit no backslash or control character, so that is a whole JSON string.
func cutString(text []byte, before string) (content, rest []byte, ok bool) {
	if len(text) < len(before) || string(text[:len(before)]) != before {
		return nil, nil, false
	}
	return bytes.Cut(text[len(before):], []byte(`"`))
}
