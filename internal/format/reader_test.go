package format

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
)

var strictly = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(text []byte, n *int64) (err error) {
			*n, err = whole(text)
			return err
		}),
		json.UnmarshalFromFunc(func(d *jsontext.Decoder, o *Object) error {
			text, err := d.ReadValue()
			if err != nil {
				return err
			}
			if text.Kind() != '{' {
				return errors.New("want an object")
			}
			*o = text.Clone()
			return checkCanonicalAt(d.StackDepth(), text)
		}),
	)),
)

// roundTrip is the oracle for [Unmarshal]. It decodes with the JSON library,
// encodes again, and compares.
func roundTrip(data []byte, v any) error {
	err := json.Unmarshal(data, v, strictly)
	if err == nil {
		if again, _ := Marshal(v); bytes.Equal(again, data) {
			return nil
		}
		err = errors.New("a required member is absent, or an optional one is written though empty")
	}
	// The rest only names the fault, the most basic one first.
	if err := checkCanonical(data); err != nil {
		return err
	}
	if !errors.Is(err, json.ErrUnknownName) {
		return err
	}
	if err := json.Unmarshal(data, v, strictly, json.RejectUnknownMembers(false)); err != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnsupported, err)
}

// wireTypes is every type that is read with [Unmarshal].
var wireTypes = []any{
	statement[Root]{}, statement[Certificate]{}, statement[Binding]{}, statement[Action]{}, statement[Decision]{},
	statement[Grant]{}, statement[Claim]{}, statement[ProbeRequest]{}, statement[Observation]{}, statement[Manifest]{},
	statement[Receipt]{}, statement[Change]{}, statement[Head]{}, statement[History]{},
	Entry{}, Proof{}, Record{}, Leaf{}, Evidence{},
}

// agree fails unless the reader and the oracle give one result, which it returns.
func agree(t *testing.T, typ reflect.Type, data []byte) string {
	t.Helper()
	result := func(err error) string {
		switch {
		case err == nil:
			return "accepted"
		case errors.Is(err, ErrUnsupported):
			return "unsupported"
		case errors.Is(err, ErrLimit):
			return "over a limit"
		}
		return "malformed"
	}
	got, want := reflect.New(typ).Interface(), reflect.New(typ).Interface()
	input := bytes.Clone(data)
	err, oracle := Unmarshal(input, got), roundTrip(data, want)
	if result(err) != result(oracle) {
		t.Fatalf("%s\nas %s: got %v, and the oracle %v", data, typ, err, oracle)
	}
	if !bytes.Equal(input, data) {
		t.Fatalf("reading changed %s", data)
	}
	clear(input) // what was read must not share its memory
	if err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\ngot  %+v\nwant %+v", data, got, want)
	}
	return result(err)
}

// fill gives v random content, and leaves some members empty.
func fill(random *rand.Rand, v reflect.Value) {
	texts := []string{"", "a", "main", "é", "\U0001f600", "\uff5e", "\u2028\x7f<&/", "\"\\\n\x01"}
	switch p := v.Addr().Interface().(type) {
	case *ID:
		*p = id(fmt.Sprint(random.IntN(4)))
	case *Time:
		*p = 1 + Time(random.Int64N(int64(Never)))
	case *Object:
		*p = Object(`{"a":[1,true,{"b":"\n"}]}`)
	case *Checkpoint:
		*p = Checkpoint{"log", 9, tlog.RecordHash(nil)}
	case *tlog.Hash:
		*p = tlog.RecordHash([]byte{byte(random.Uint32())})
	case *[]byte:
		*p = []byte(texts[random.IntN(len(texts))])
	case *bool:
		*p = true
	case *int64:
		*p = random.Int64N(3) * (MaxWhole / 2)
	default:
		switch v.Kind() {
		case reflect.String:
			v.SetString(texts[random.IntN(len(texts))])
		case reflect.Slice:
			for range random.IntN(3) {
				item := reflect.New(v.Type().Elem()).Elem()
				fill(random, item)
				v.Set(reflect.Append(v, item))
			}
		case reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
			for range random.IntN(3) {
				key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
				fill(random, key)
				fill(random, item)
				v.SetMapIndex(key, item)
			}
		default:
			for field, member := range v.Fields() {
				if !strings.Contains(field.Tag.Get("json"), ",omit") || random.IntN(2) == 0 {
					fill(random, member)
				}
			}
		}
	}
}

func randomValue(random *rand.Rand, typ reflect.Type) []byte {
	v := reflect.New(typ)
	fill(random, v.Elem())
	data, _ := Marshal(v.Interface())
	return data
}

var oddValues = []string{
	`null`, `""`, `{}`, `[]`, `[{}]`, `[""]`, `0`, `false`, `true`, `1`, `-1`, `1.5`, `9007199254740991`, `9007199254740992`, `"x"`, `{"x":1}`,
	`"YQ=="`, `"YR=="`, `"YQ"`, `"Y\nQ=="`, `"` + strings.Repeat("A", 42) + `B="`, `"` + strings.Repeat("A", 44) + `"`, `{"kind":""}`, `{"actor":"","profile":""}`,
	`"1970-01-01T00:00:00Z"`, `"2027-02-30T00:00:00Z"`, `"2027-01-15t12:00:00Z"`, `"2027-01-15T12:00:60Z"`,
	`{"a":` + strings.Repeat("[", MaxNesting-3) + strings.Repeat("]", MaxNesting-3) + `}`,
	`{"a":` + strings.Repeat("[", MaxNesting-2) + strings.Repeat("]", MaxNesting-2) + `}`,
}

// editTree drops, adds or replaces one value somewhere in a decoded document.
func editTree(random *rand.Rand, doc any) any {
	odd := jsontext.Value(oddValues[random.IntN(len(oddValues))])
	switch node := doc.(type) {
	case []any:
		if len(node) > 0 && random.IntN(4) > 0 {
			i := random.IntN(len(node))
			node[i] = editTree(random, node[i])
			return node
		}
	case map[string]any:
		names := slices.Sorted(maps.Keys(node))
		choice := random.IntN(10)
		if choice == 0 || len(names) == 0 {
			node[[]string{"A", "ext", "hue", "time", "zz"}[random.IntN(5)]] = odd
			return node
		}
		name := names[random.IntN(len(names))]
		if node["predicate"] != nil && random.IntN(4) > 0 {
			name = "predicate"
		}
		if choice == 1 {
			delete(node, name)
			return node
		}
		if choice > 2 {
			node[name] = editTree(random, node[name])
			return node
		}
	}
	return odd
}

var token = regexp.MustCompile(`"(\\.|[^"\\])*"|\w+|.`)

// editText makes an edit that RFC 8785 would seldom write.
func editText(random *rand.Rand, data []byte) []byte {
	tokens := token.FindAllString(string(data), -1)
	i, j := random.IntN(len(tokens)), random.IntN(len(tokens))
	switch random.IntN(5) {
	case 0:
		tokens[i], tokens[j] = tokens[j], tokens[i]
	case 1:
		tokens[i] = tokens[j]
	case 2:
		tokens = slices.Delete(tokens, i, i+1)
	default:
		noise := []string{" ", "\n", ",", "0", ".0", "\xff", `\u0061`, `\u001F`, `\u000a`, `\/`, `\ud800`, `\`, `"`}
		at := []int{0, 1, len(tokens[i])}[random.IntN(3)]
		tokens[i] = tokens[i][:at] + noise[random.IntN(len(noise))] + tokens[i][at:]
	}
	return []byte(strings.Join(tokens, ""))
}

func TestReaderAgreesWithTheRoundTrip(t *testing.T) {
	random, results := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range 80 {
		for _, v := range wireTypes {
			typ := reflect.TypeOf(v)
			data := randomValue(random, typ)
			if agree(t, typ, data) != "accepted" {
				t.Fatalf("refused %s", data)
			}
			results[agree(t, typ, editText(random, data))]++
			var doc any
			if err := json.Unmarshal(data, &doc); err != nil {
				t.Fatal(err)
			}
			for range 3 {
				doc = editTree(random, doc)
				edited, _ := Marshal(doc)
				results[agree(t, typ, edited)]++
			}
		}
	}
	if len(results) != 4 {
		t.Errorf("the edits do not reach every result: %v", results)
	}
}

// Random edits seldom reach these.
func TestMapsAndBytesHaveOneSpelling(t *testing.T) {
	type value struct {
		Bytes []byte           `json:"bytes,omitempty"`
		Map   map[string]int64 `json:"map,omitempty"`
	}
	for text, want := range map[string]string{
		`{"map":{"a":1,"b":1}}`:  "accepted",
		`{"map":{"b":1,"a":1}}`:  "malformed",
		`{"map":{"a":1,"a":1}}`:  "malformed",
		`{"bytes":"YQ=="}`:       "accepted",
		`{"bytes":"YR=="}`:       "malformed",
		`{"bytes":"Y\nQ=="}`:     "malformed",
		`{"bytes":"YR==","c":1}`: "unsupported",
	} {
		if got := agree(t, reflect.TypeFor[value](), []byte(text)); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for i, v := range wireTypes {
		for range 3 {
			f.Add(uint8(i), randomValue(random, reflect.TypeOf(v)))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		agree(t, reflect.TypeOf(wireTypes[int(which)%len(wireTypes)]), data)
	})
}
