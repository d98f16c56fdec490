package policy

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/format"
)

// A key is one member of a struct in the model. After its name, its tag may say:
//
//	required  it must be there
//	nonempty  an empty list is refused, since leaving it out means "any"
//	null      null means that it was left out
//	name      its text must pass [format.IsName]
//	scalar    a scalar in place of the whole mapping sets this key
//	list      a list in place of the whole mapping sets this key
//	rest      it takes every key that has no other place
type key struct {
	reflect.StructField
	name    string
	options []string
}

func (k key) is(option string) bool { return slices.Contains(k.options, option) }
func (k key) enum() []string        { return enums[k.Tag.Get("enum")] }

func keysOf(t reflect.Type) (keys []key) {
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("key"); ok {
			parts := strings.Split(tag, ",")
			keys = append(keys, key{f, parts[0], parts[1:]})
		}
	}
	return keys
}

func keyWith(keys []key, option string) int {
	return slices.IndexFunc(keys, func(k key) bool { return k.is(option) })
}

// A decoder fills the model from nodes. It goes on after a fault, so that one
// run reports them all.
type decoder struct{ *Findings }

func (d decoder) decode(n *node, v reflect.Value, k key) {
	if v.Type() == reflect.TypeFor[*node]() {
		v.Set(reflect.ValueOf(n))
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if s, ok := v.Addr().Interface().(interface{ setSource(*node) }); ok {
		s.setSource(n)
	}
	// A value that was commented out must not quietly lift a restriction.
	if n.isNull() {
		if !k.is("null") {
			d.fail(n.Position, codeValue, "%s has no value", k.name).fix("Give it one, or remove the key.")
		}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		d.object(n, v, k)
	case reflect.Map:
		d.dictionary(n, v, k)
	case reflect.Slice:
		d.list(n, v, k)
	default:
		d.scalar(n, v, k)
	}
}

func (d decoder) wants(n *node, kind yaml.Kind, k key) bool {
	if n.kind != kind {
		kinds := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
		d.fail(n.Position, codeValue, "%s is %s", k.name, kinds[n.kind]).fix("Write it as %s.", kinds[kind])
	}
	return n.kind == kind
}

func (d decoder) object(n *node, v reflect.Value, outer key) {
	keys := keysOf(v.Type())
	shorthand := map[yaml.Kind]string{yaml.ScalarNode: "scalar", yaml.SequenceNode: "list"}[n.kind]
	if i := keyWith(keys, shorthand); i >= 0 {
		keys[i].name = outer.name
		d.decode(n, v.FieldByIndex(keys[i].Index), keys[i])
		return
	}
	if !d.wants(n, yaml.MappingNode, outer) {
		return
	}
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
		if k.is("required") && n.child(k.name) == nil {
			d.fail(n.Position, codeValue, "%s needs the key %s", outer.name, k.name).fix("Add %s.", k.name)
		}
	}
	rest := &node{kind: yaml.MappingNode}
	for _, item := range n.items {
		switch i := slices.Index(names, item.key); {
		case i >= 0 && !keys[i].is("rest"):
			d.decode(item, v.FieldByIndex(keys[i].Index), keys[i])
		case keyWith(keys, "rest") >= 0:
			rest.items = append(rest.items, item)
		case v.Type() == reflect.TypeFor[document]() && strings.HasPrefix(item.key, "x-"): // a place for anchors
		default:
			d.fail(item.Position, codeUnknownKey, "%s has no key %.60q", outer.name, item.key).fix("%s", suggest(item.key, names))
		}
	}
	if i := keyWith(keys, "rest"); i >= 0 {
		d.dictionary(rest, v.FieldByIndex(keys[i].Index), outer)
	}
}

func (d decoder) dictionary(n *node, v reflect.Value, k key) {
	if !d.wants(n, yaml.MappingNode, k) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, item := range n.items {
		if d.isName(item, item.key) {
			value := reflect.New(v.Type().Elem()).Elem()
			d.decode(item, value, key{name: item.key})
			v.SetMapIndex(reflect.ValueOf(item.key), value)
		}
	}
}

func (d decoder) list(n *node, v reflect.Value, k key) {
	items := n.items
	if n.kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.String {
		items = []*node{n}
	} else if !d.wants(n, yaml.SequenceNode, k) {
		return
	}
	if len(items) == 0 && k.is("nonempty") {
		d.fail(n.Position, codeValue, "%s is an empty list", k.name).fix("List at least one value.")
	}
	k.name, k.options = "an item of "+k.name, nil
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, v.Index(i), k)
	}
}

func (d decoder) scalar(n *node, v reflect.Value, k key) {
	if !d.wants(n, yaml.ScalarNode, k) {
		return
	}
	switch {
	case v.Kind() == reflect.Bool:
		if n.tag != "!!bool" {
			d.fail(n.Position, codeValue, "%s is %.60q", k.name, n.text).fix("Write true or false, with no quotes.")
		}
		v.SetBool(strings.EqualFold(n.text, "true"))
	case v.Kind() == reflect.Int64:
		count, ok := n.whole()
		if !ok || count == 0 {
			d.fail(n.Position, codeValue, "%s is %.60q", k.name, n.text).fix("Write a whole number from 1 up, with no quotes or leading zero.")
		}
		v.SetInt(count)
	case n.text == "":
		d.fail(n.Position, codeValue, "%s is empty", k.name).fix("Give it a value, or remove it.")
	case k.enum() != nil && !slices.Contains(k.enum(), n.text):
		d.fail(n.Position, codeValue, "%s cannot be %.60q", k.name, n.text).fix("%s", suggest(n.text, k.enum()))
	case !k.is("name") || d.isName(n, n.text):
		v.SetString(n.text)
	}
}

func (d decoder) isName(n *node, name string) bool {
	ok := format.IsName(name)
	if !ok {
		d.fail(n.Position, codeValue, "%.60q is not a name", name).fix("Use 1 to 128 printable ASCII characters, with no space.")
	}
	return ok
}

// whole reads a number that is written the one way that every reader agrees on.
func (n *node) whole() (int64, bool) {
	count, err := strconv.ParseInt(n.text, 10, 64)
	if err != nil || n.tag != "!!int" || count < 0 || count > format.MaxWhole || strconv.FormatInt(count, 10) != n.text {
		return 0, false
	}
	return count, true
}
