package format

import (
	"bytes"
	"crypto/x509"
	"strings"
	"testing"
)

func TestParseID(t *testing.T) {
	const empty = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	if got, err := ParseID(empty); err != nil || got != Sum(nil) || got.Short() != "e3b0c44298fc" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, s := range []string{"", empty[7:], empty[:70], empty + "0", empty + "\n", "sha256:" + strings.ToUpper(empty[7:]), "sha512:" + empty[7:]} {
		if _, err := ParseID(s); err == nil {
			t.Errorf("accepted %q", s)
		}
	}
}

func TestWithinAllowsSkewOnlyAtTheStart(t *testing.T) {
	for at, want := range map[Time]bool{noon - 61: false, noon - 60: true, noon + 99: true, noon + 100: false} {
		if at.Within(noon, noon+100) != want {
			t.Errorf("%s: want %v", at, want)
		}
	}
}

func TestKeysAreSubjectPublicKeyInfo(t *testing.T) {
	for _, k := range []Key{edKey(1), p256Key()} {
		public, err := k.Parse()
		if err != nil {
			t.Fatal(err)
		}
		if der, _ := x509.MarshalPKIXPublicKey(public); !bytes.Equal(der, k.Public) {
			t.Errorf("%s: got %x, want %x", k.Scheme, k.Public, der)
		}
	}
}

func TestNewObject(t *testing.T) {
	// RFC 8785 sorts by UTF-16 code units, which puts the emoji first.
	if o, err := NewObject(map[string]any{"\uff21": 1, "😀": true}); err != nil || string(o) != "{\"😀\":true,\"\uff21\":1}" {
		t.Errorf("got %s, %v", o, err)
	}
	if o, err := NewObject(struct{}{}); o != nil || err != nil {
		t.Errorf("an empty object is %s, %v", o, err)
	}
	for _, v := range []any{nil, 1.5, -1, int64(1<<53 + 1)} {
		if o, err := NewObject(map[string]any{"a": v}); err == nil {
			t.Errorf("accepted %s", o)
		}
	}
}

// An id, a time and a key each have one spelling.
func FuzzScalars(f *testing.F) {
	for _, seed := range []string{string(id("")), noon.String(), "2027-02-30T12:00:00Z", "2027-01-15t12:00:00Z", "2016-12-31T23:59:60Z", string(edKey(1).Public), string(p256Key().Public)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var at Time
		if at.UnmarshalText([]byte(s)) == nil && at.String() != s {
			t.Errorf("%q is read as %s", s, at)
		}
		if id, err := ParseID(s); err == nil && (len(id.Hex()) != 64 || strings.Trim(id.Hex(), "0123456789abcdef") != "") {
			t.Errorf("%q is read as an id", s)
		}
		if public, err := (Key{Public: []byte(s)}).Parse(); err == nil {
			if k, _ := NewKey(public); string(k.Public) != s {
				t.Errorf("%x is read as the key %x", s, k.Public)
			}
		}
	})
}

func TestSumStringsIsOfTheCanonicalForm(t *testing.T) {
	for _, list := range [][]string{nil, {""}, {"a", "b"}, {`a","b`}, {"é\n\x01\u2028<\\"}} {
		if data, err := Marshal(list); err != nil || SumStrings(list) != Sum(data) {
			t.Errorf("the sum is not that of %s: %v", data, err)
		}
	}
}
