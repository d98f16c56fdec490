package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Marshal returns the RFC 8785 form of one of this package's structs.
//
// It does not sort: the structs declare their members in order, and their maps
// have ASCII keys, for which byte order is RFC 8785's order.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, json.Deterministic(true)) }

// SumStrings returns the [Sum] of the RFC 8785 form of a list of UTF-8 strings.
func SumStrings(list []string) ID {
	data := append(make([]byte, 0, 512), '[')
	for i, s := range list {
		if i > 0 {
			data = append(data, ',')
		}
		data, _ = jsontext.AppendQuote(data, []byte(s))
	}
	return Sum(append(data, ']'))
}

// Unmarshal reads data into v only if [Marshal] would write the same bytes
// back, so that a value has one encoding and hence one id.
func Unmarshal(data []byte, v any) error {
	r := reader{rest: data}
	err := r.read(v)
	if err == nil && len(r.rest) > 0 {
		err = errors.New("there is more after the value")
	}
	if err == nil && r.exact() {
		return nil
	}
	// The rest only names the fault, the most basic one first.
	if err := checkCanonical(data); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	if r.unknown != nil {
		return r.unknown
	}
	return r.misspelt
}

// An Object is a JSON object in RFC 8785 form that verifiers do not look into.
type Object = jsontext.Value

// NewObject encodes v, a struct or a map, as an [Object].
func NewObject(v any) (Object, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	o := Object(data)
	if err := o.Canonicalize(); err != nil {
		return nil, err
	}
	if string(o) == "{}" {
		return nil, nil
	}
	return o, checkCanonical(o)
}

// checkCanonical checks the rules that hold throughout a payload.
func checkCanonical(data []byte) error { return checkCanonicalAt(0, data) }

// checkCanonicalAt checks a value that is already nested to some depth.
func checkCanonicalAt(depth int, data []byte) error {
	err := Walk(data, func(d *jsontext.Decoder, t jsontext.Token) (err error) {
		if depth+d.StackDepth() > MaxNesting {
			return errNesting
		}
		switch t.Kind() {
		case 'n':
			err = errors.New("null is not allowed")
		case '0':
			_, err = whole([]byte(t.String()))
		}
		return err
	})
	if err != nil {
		return err
	}
	canonical := jsontext.Value(bytes.Clone(data))
	if err := canonical.Canonicalize(); err != nil {
		return err
	}
	if !bytes.Equal(canonical, data) {
		return errNotCanonical
	}
	return nil
}

func whole(text []byte) (int64, error) {
	n, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil || n > MaxWhole {
		return 0, fmt.Errorf("%.40s is not a whole number below 2^53", text)
	}
	return int64(n), nil
}

var (
	errNesting      = OverLimit("JSON nesting", MaxNesting, "levels")
	errNotCanonical = errors.New("not in RFC 8785 form")
)

// Walk visits each token of a sequence of JSON values. It refuses duplicate
// names, invalid UTF-8 and nesting past [MaxNesting].
func Walk(data []byte, visit func(*jsontext.Decoder, jsontext.Token) error) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		t, err := d.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case d.StackDepth() > MaxNesting:
			return errNesting
		}
		if err := visit(d, t); err != nil {
			return err
		}
	}
}
