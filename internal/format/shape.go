package format

import (
	"encoding"
	"reflect"
	"strings"
	"sync"
)

// A shape says how a [reader] reads one Go type. It is worked out once, from
// the same tags that [Marshal] follows.
type shape struct {
	form    form
	item    *shape   // of a list or a map
	members []member // of a struct, as they are declared
}

type form int

const (
	formNone   form = iota // a type that the format does not use
	formString             // any text
	formText               // text that the type parses, and of which it accepts one spelling
	formBytes              // base64
	formWhole
	formBool
	formObject // an [Object]
	formList
	formMap
	formStruct
)

type member struct {
	*shape
	name                string
	prefix              string // the quoted name and its colon
	omitEmpty, omitZero bool
}

var shapes sync.Map // by reflect.Type

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{form: formOf(t)}
	switch s.form {
	case formList, formMap:
		s.item = shapeOf(t.Elem())
	case formStruct:
		for field := range t.Fields() {
			name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			s.members = append(s.members, member{shapeOf(field.Type), name, `"` + name + `":`, option == "omitempty", option == "omitzero"})
		}
	}
	shapes.Store(t, s)
	return s
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Object]():
		return formObject
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return formText
	case kind == reflect.String:
		return formString
	case kind == reflect.Int64:
		return formWhole
	case kind == reflect.Bool:
		return formBool
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return formBytes
	case kind == reflect.Slice:
		return formList
	case kind == reflect.Map && formOf(t.Key()) == formString:
		return formMap
	case kind == reflect.Struct:
		return formStruct
	}
	return formNone
}
