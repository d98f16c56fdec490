package wire

import (
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
)

// Encode returns a body. A target's message may not be UTF-8, and must not
// cost the reply that holds it.
func Encode(v any) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

// Decode reads a body, and leaves in it no nil that the sender could crash us with.
func Decode(data []byte, v any, options ...json.Options) error {
	if err := json.Unmarshal(data, v, options...); err != nil {
		return err
	}
	return complete(reflect.ValueOf(v))
}

// complete makes a set that was left out empty, and refuses a null in a list.
func complete(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		isSet := v.Type() == reflect.TypeFor[*attest.Set]()
		if isSet && v.IsNil() && v.CanSet() {
			v.Set(reflect.ValueOf(new(attest.Set)))
		} else if !isSet && !v.IsNil() {
			return complete(v.Elem())
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if err := complete(field); err != nil {
				return err
			}
		}
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() == reflect.Pointer && i < v.Len(); i++ {
			if v.Index(i).IsNil() {
				return errors.New("a list holds null")
			}
			if err := complete(v.Index(i)); err != nil {
				return err
			}
		}
	}
	return nil
}
