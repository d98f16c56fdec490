package format

import (
	"bytes"
	"errors"
	"maps"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestCanonicalArguments(t *testing.T) {
	for in, want := range map[string]string{
		"\r\n{ \"b\": 1,\r\n \"a\": [null, true] }\r\n": `{"a":[null,true],"b":1}`,
		`{"n":[1.0,1e2,-0,0.10,1E21,9007199254740992]}`: `{"n":[1,100,0,0.1,1e+21,9007199254740992]}`,
		`{"s":"\u0041\/<\u2028"}`:                       "{\"s\":\"A/<\u2028\"}",
		`{"a":{"A":"a"},"b":["B","b"],"c":"A"}`:         `{"a":{"A":"a"},"b":["B","b"],"c":"A"}`,
	} {
		if got, err := CanonicalArguments([]byte(in)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", in, got, err)
		}
	}
}

func TestCanonicalArgumentsRefuses(t *testing.T) {
	for in, want := range map[string]string{
		``:                                "one JSON object",
		`[]`:                              "one JSON object",
		`{}{}`:                            "one JSON object",
		`{"a":`:                           "EOF",
		`{"a":1,"a":1}`:                   "duplicate",
		`{"a":1,"\u0061":1}`:              "duplicate",
		`{"path":1,"Path":2}`:             "only in case",
		`{"a":[{"k":1,"\u212a":2}]}`:      "only in case",
		`{"s":{"x":1},"\u017f":2}`:        "only in case",
		`{"n":9007199254740993}`:          "alter the number",
		`{"n":0.1000000000000000055}`:     "alter the number",
		`{"n":1e400}`:                     "alter the number",
		`{"n":1e-400}`:                    "alter the number",
		`{"s":"\ud800"}`:                  "surrogate",
		"{\"s\":\"\xff\"}":                "UTF-8",
		`{"a":` + strings.Repeat("[", 64): "64 levels",
	} {
		if _, err := CanonicalArguments([]byte(in)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", in, err, want)
		}
	}
	if _, err := CanonicalArguments(make([]byte, MaxArguments+1)); !errors.Is(err, ErrLimit) {
		t.Errorf("past the size limit: %v", err)
	}
}

func TestANumberIsRefusedJustWhenItWouldChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?`).Draw(t, "number")
		out := jsontext.Value(in)
		if err := out.Canonicalize(); err != nil {
			t.Fatal(err)
		}
		before, _ := new(big.Rat).SetString(in)
		after, _ := new(big.Rat).SetString(string(out))
		if _, err := CanonicalArguments([]byte(`{"n":` + in + `}`)); (err == nil) != (before.Cmp(after) == 0) {
			t.Fatalf("%s becomes %s: %v", in, out, err)
		}
	})
}

func TestJCSVectors(t *testing.T) {
	dir := testenv.Vectors(t, "jcs")
	files, _ := os.ReadDir(dir + "/input")
	if len(files) == 0 {
		t.Fatal("no vectors")
	}
	// These hold what arguments may not: 333333333.33333329, and both "a" and "A".
	refused := map[string]string{"values.json": "alter the number", "structures.json": "only in case"}
	for _, file := range files {
		name := file.Name()
		in, want := testenv.ReadFile(t, dir, "input", name), testenv.ReadFile(t, dir, "output", name)
		if v := jsontext.Value(bytes.Clone(in)); v.Canonicalize() != nil || !bytes.Equal(v, want) {
			t.Errorf("%s: got %s", name, v)
		}
		got, err := CanonicalArguments([]byte(`{"v":` + string(in) + `}`))
		if why := refused[name]; why != "" {
			if err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%s as arguments: got %v, want %q", name, err, why)
			}
		} else if string(got) != `{"v":`+string(want)+`}` {
			t.Errorf("%s as arguments: got %s, %v", name, got, err)
		}
	}
}

func TestCommitment(t *testing.T) {
	o := Commit([]byte("data"))
	c := o.Commitment()
	if !o.Opens(c) || c != Sum(append(bytes.Clone(o.Salt), "data"...)) || c == Commit(o.Data).Commitment() {
		t.Error("a commitment is not the digest of a fresh salt and the data")
	}
	if (Opening{Data: []byte("date"), Salt: o.Salt}).Opens(c) {
		t.Error("other data opens it")
	}
	if (Opening{Data: []byte("ata"), Salt: append(bytes.Clone(o.Salt), 'd')}).Opens(c) {
		t.Error("a byte can move from the data to the salt")
	}
}

func TestDeriveFields(t *testing.T) {
	arguments := []byte(`{"a/b":{"~":"deep"},"big":1e+21,"list":["x","y"],"n":2.5,"none":null,"yes":true}`)
	got, err := DeriveFields(map[string]Field{
		"escaped": {From: "/a~1b/~0"}, "big": {From: "/big"}, "second": {From: "/list/1"}, "n": {From: "/n"}, "yes": {From: "/yes"},
		"absent": {From: "/n/x", Optional: true}, "null": {From: "/none", Optional: true},
	}, arguments)
	want := map[string]string{"escaped": "deep", "big": "1000000000000000000000", "second": "y", "n": "2.5", "yes": "true"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for from, want := range map[string]string{
		"/none": "missing", "/N": "missing", "/list/2": "missing", "/list/-1": "missing", "/list/01": "missing", "/list/+1": "missing",
		"/list": "must be a string", "/a~1b": "must be a string",
	} {
		if _, err := DeriveFields(map[string]Field{"f": {From: from}}, arguments); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", from, err, want)
		}
	}
	for range 20 {
		_, err := DeriveFields(map[string]Field{"p": {From: "/p"}, "q": {From: "/q"}, "r": {From: "/r"}}, arguments)
		if err == nil || err.Error() != "the argument p is missing" {
			t.Fatalf("of several faults, got %v", err)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,{"c":"\u00e9"}],"a":null}`), "/b/1/c")
	f.Add([]byte(`{"a":1,"A":9007199254740993}`), "a~")
	f.Fuzz(func(t *testing.T, data []byte, pointer string) {
		canonical, err := CanonicalArguments(data)
		if err != nil {
			return
		}
		if again, err := CanonicalArguments(canonical); err != nil || !bytes.Equal(again, canonical) {
			t.Errorf("%s became %s: %v", canonical, again, err)
		}
		if fields, err := DeriveFields(map[string]Field{"f": {From: pointer}}, canonical); err == nil && len(fields) != 1 {
			t.Errorf("a required field is absent from %v", fields)
		}
	})
}
