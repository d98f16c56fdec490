package format

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// SaltSize is the number of random bytes in a commitment.
const SaltSize = 32

// An Opening is raw data with the salt of its commitment. It never enters a
// packet, the log or an export.
type Opening struct {
	Data []byte `json:"data"`
	Salt []byte `json:"salt"`
}

// Commit gives data a fresh salt.
func Commit(data []byte) Opening {
	salt := make([]byte, SaltSize)
	rand.Read(salt)
	return Opening{Data: data, Salt: salt}
}

// Commitment returns the digest of the salt followed by the data.
func (o Opening) Commitment() ID {
	h := sha256.New()
	h.Write(o.Salt)
	h.Write(o.Data)
	return FromDigest(h.Sum(nil))
}

// Opens reports whether o is what commitment was made to. The salt's length is
// part of that, or bytes could move between it and the data.
func (o Opening) Opens(commitment ID) bool {
	return len(o.Salt) == SaltSize && o.Commitment() == commitment
}

// CanonicalArguments returns the RFC 8785 form of a JSON object. It refuses
// whatever a target might read differently from the way it was checked: names
// that repeat or differ only in case, and numbers that the form would alter.
func CanonicalArguments(data []byte) ([]byte, error) {
	if len(data) > MaxArguments {
		return nil, OverLimit("the arguments", MaxArguments, "bytes")
	}
	var seen []map[string]string // for each open object, its names by their folded form
	err := Walk(data, func(d *jsontext.Decoder, t jsontext.Token) error {
		switch t.Kind() {
		case '{':
			seen = append(seen, map[string]string{})
		case '}':
			seen = seen[:len(seen)-1]
		case '0':
			return checkNumber(t.String())
		case '"':
			if within, n := d.StackIndex(d.StackDepth()); within == '{' && n%2 == 1 {
				name := t.String()
				folded := strings.Map(fold, name)
				if twin, ok := seen[len(seen)-1][folded]; ok {
					return fmt.Errorf("the names %.60q and %.60q differ only in case: keep one", twin, name)
				}
				seen[len(seen)-1][folded] = name
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("arguments: %w", err)
	}
	v := jsontext.Value(bytes.Clone(data))
	if v.Kind() != '{' || v.Canonicalize() != nil {
		return nil, errors.New("the arguments must be one JSON object")
	}
	if len(v) > MaxArguments {
		return nil, OverLimit("the arguments", MaxArguments, "bytes")
	}
	return v, nil
}

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func checkNumber(text string) error {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || significand(text) != significand(strconv.FormatFloat(f, 'e', -1, 64)) {
		return fmt.Errorf("RFC 8785 would alter the number %.60s: pass it as a string", text)
	}
	return nil
}

// significand returns a number's digits without the zeros at either end.
// Rounding to a float64 never moves a number by a power of ten, so if these
// survive then so does its value.
func significand(number string) string {
	digits, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}

// DeriveFields picks a tool's fields out of canonical arguments.
func DeriveFields(fields map[string]Field, arguments []byte) (map[string]string, error) {
	values := make(map[string]string, len(fields))
	var doc any
	if err := json.Unmarshal(arguments, &doc); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		f := fields[name]
		value, found, err := Pick(doc, f.From)
		switch {
		case err != nil:
			return nil, fmt.Errorf("argument %s %w", strings.TrimPrefix(f.From, "/"), err)
		case found:
			values[name] = value
		case !f.Optional:
			return nil, fmt.Errorf("the argument %s is missing", strings.TrimPrefix(f.From, "/"))
		}
	}
	return values, nil
}

// Pick returns, as text, the string, number or boolean at an RFC 6901 pointer
// in a decoded JSON document. Null counts as absent.
func Pick(doc any, pointer string) (value string, found bool, err error) {
	for token := range jsontext.Pointer(pointer).Tokens() {
		switch parent := doc.(type) {
		case map[string]any:
			doc = parent[token]
		case []any:
			doc = nil
			if i, err := strconv.Atoi(token); err == nil && strconv.Itoa(i) == token && 0 <= i && i < len(parent) {
				doc = parent[i]
			}
		default:
			doc = nil
		}
	}
	switch v := doc.(type) {
	case nil:
		return "", false, nil
	case string:
		return v, true, nil
	case bool:
		return strconv.FormatBool(v), true, nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true, nil
	}
	return "", false, errors.New("must be a string, a number or a boolean")
}
