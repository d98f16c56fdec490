package format

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A reader decodes a value and proves in the same pass that it is spelt as
// [Marshal] spells it. RFC 8785 leaves a writer no choice, so the reader knows
// at each byte what may come next.
//
// A value of the wrong type stops it. It reads on past the two faults that it
// keeps, because a statement counts as newer, and not as malformed, only if
// every member that this release knows has the right type.
type reader struct {
	rest  []byte
	depth int

	unknown  error // a member that the struct lacks
	misspelt error // a value that Marshal would write another way
}

// exact reports whether all that has been read is in its one form.
func (r *reader) exact() bool { return r.unknown == nil && r.misspelt == nil }

// read replaces what v points to with the next value.
func (r *reader) read(v any) error {
	target := reflect.ValueOf(v).Elem()
	target.SetZero()
	return r.value(target, shapeOf(target.Type()))
}

func (r *reader) value(v reflect.Value, s *shape) error {
	switch s.form {
	case formString, formText, formBytes:
		text, err := r.text()
		if err != nil {
			return err
		}
		return r.setText(v, s.form, text)
	case formWhole:
		return r.whole(v)
	case formBool:
		v.SetBool(r.skip("true"))
		if !v.Bool() && !r.skip("false") {
			return errors.New("want true or false")
		}
		return nil
	case formObject:
		return r.object(v)
	case formList:
		return r.list(v, s.item)
	case formMap:
		return r.pairs(v, s.item)
	case formStruct:
		return r.members(v, s.members)
	}
	return fmt.Errorf("the format has no rule for %s", v.Type())
}

// skip consumes a literal if it comes next.
func (r *reader) skip(literal string) bool {
	if len(r.rest) < len(literal) || string(r.rest[:len(literal)]) != literal {
		return false
	}
	r.rest = r.rest[len(literal):]
	return true
}

// plain holds the ASCII characters that stand for themselves in a string.
var plain = func() (is [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		is[c] = c != '"' && c != '\\'
	}
	return is
}()

// text returns the content of a string, which may share the input's memory.
func (r *reader) text() ([]byte, error) {
	rest := r.rest
	if len(rest) == 0 || rest[0] != '"' {
		return nil, errors.New("want a string")
	}
	end := 1
	for end < len(rest) && plain[rest[end]] {
		end++
	}
	if end < len(rest) && rest[end] == '"' {
		r.rest = rest[end+1:]
		return rest[1:end], nil
	}

	// The library has the rules for escapes and for UTF-8.
	for ; end < len(rest) && rest[end] != '"'; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	quoted := rest[:min(end+1, len(rest))]
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return nil, err
	}
	if again, _ := jsontext.AppendQuote(nil, text); !bytes.Equal(again, quoted) {
		return nil, errNotCanonical
	}
	r.rest = rest[len(quoted):]
	return text, nil
}

func (r *reader) setText(v reflect.Value, f form, text []byte) error {
	switch f {
	case formString:
		v.SetString(string(text))
		return nil
	case formText:
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, text)
	if err != nil || base64.StdEncoding.EncodedLen(len(data)) != len(text) {
		return errors.New("want padded base64")
	}
	if again := base64.StdEncoding.AppendEncode(make([]byte, 0, 128), data); !bytes.Equal(again, text) {
		r.misspelt = errors.New("the spare bits of base64 must be zero")
	}
	if v.Kind() == reflect.Slice {
		v.SetBytes(data)
		return nil
	}
	if len(data) != v.Len() {
		return fmt.Errorf("want %d bytes", v.Len())
	}
	copy(v.Bytes(), data)
	return nil
}

func (r *reader) whole(v reflect.Value) error {
	end := 0
	for end < len(r.rest) && '0' <= r.rest[end] && r.rest[end] <= '9' {
		end++
	}
	if end == 0 || end > 1 && r.rest[0] == '0' {
		return errors.New("want a whole number")
	}
	n, err := whole(r.rest[:end])
	if err != nil {
		return err
	}
	v.SetInt(n)
	r.rest = r.rest[end:]
	return nil
}

// raw consumes any one value, and returns its text.
func (r *reader) raw() ([]byte, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(r.rest))
	if err := d.SkipValue(); err != nil {
		return nil, err
	}
	text := r.rest[:d.InputOffset()]
	r.rest = r.rest[len(text):]
	return text, nil
}

func (r *reader) object(v reflect.Value) error {
	text, err := r.raw()
	if err != nil {
		return err
	}
	if text[0] != '{' {
		return errors.New("want an object")
	}
	v.SetBytes(bytes.Clone(text))
	return checkCanonicalAt(r.depth, text)
}

// each calls item for every element between a pair of brackets.
func (r *reader) each(opening, closing string, item func() error) error {
	if !r.skip(opening) {
		return fmt.Errorf("want %s", opening)
	}
	r.depth++
	for first := true; !r.skip(closing); first = false {
		if !first && !r.skip(",") {
			return fmt.Errorf("want a comma or %s", closing)
		}
		if err := item(); err != nil {
			return err
		}
	}
	r.depth--
	return nil
}

func (r *reader) list(v reflect.Value, item *shape) error {
	if r.skip("[]") {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		return nil
	}
	return r.each("[", "]", func() error {
		n := v.Len()
		v.Grow(1)
		v.SetLen(n + 1)
		return r.value(v.Index(n), item)
	})
}

// name consumes the name of a member, and its colon.
func (r *reader) name() (string, error) {
	name, err := r.text()
	if err != nil {
		return "", err
	}
	if !r.skip(":") {
		return "", errors.New("want a colon")
	}
	return string(name), nil
}

func (r *reader) pairs(v reflect.Value, item *shape) error {
	v.Set(reflect.MakeMap(v.Type()))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	return r.each("{", "}", func() error {
		name, err := r.name()
		if err != nil {
			return err
		}
		if v.Len() > 0 && name <= key.String() {
			r.misspelt = errors.New("the names of a map must be in the order of their bytes")
		}
		key.SetString(name)
		value.SetZero()
		if err := r.value(value, item); err != nil {
			return fmt.Errorf("%.40q: %w", name, err)
		}
		v.SetMapIndex(key, value)
		return nil
	})
}

// members reads a struct. A member that is out of order or repeated is taken
// for an unknown one, and [Unmarshal] then finds that the text is not canonical.
func (r *reader) members(v reflect.Value, members []member) error {
	next := 0
	err := r.each("{", "}", func() error {
		for i := next; i < len(members); i++ {
			if r.skip(members[i].prefix) {
				r.absent(members[next:i])
				next = i + 1
				return r.member(v.Field(i), &members[i])
			}
		}
		return r.unknownMember()
	})
	r.absent(members[next:])
	return err
}

func (r *reader) member(v reflect.Value, m *member) error {
	before := r.rest
	if err := r.value(v, m.shape); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	text := before[:len(before)-len(r.rest)]
	empty := string(text) == `""` || string(text) == "[]" || string(text) == "{}"
	if r.misspelt == nil && (m.omitEmpty && empty || m.omitZero && v.IsZero()) {
		r.misspelt = fmt.Errorf("the optional member %s is written though empty", m.name)
	}
	return nil
}

func (r *reader) absent(members []member) {
	for i := range members {
		if m := &members[i]; r.misspelt == nil && !m.omitEmpty && !m.omitZero {
			r.misspelt = fmt.Errorf("the required member %s is absent", m.name)
		}
	}
}

func (r *reader) unknownMember() error {
	name, err := r.name()
	if err != nil {
		return err
	}
	if r.unknown == nil {
		r.unknown = fmt.Errorf("%w: unknown member %.40q", ErrUnsupported, name)
	}
	_, err = r.raw()
	return err
}
