package format

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

func sampleEntry() string {
	line, _ := Marshal(Entry{Cutoff: 4, ID: id("change"), Index: 5, Op: OpRevoke, Time: noon, Type: KindEntry.Type()})
	return string(line)
}

func TestLeafHashIsOfItsCanonicalForm(t *testing.T) {
	leaf := Leaf{id("claim"), KindClaim, noon}
	if data, err := Marshal(leaf); err != nil || leaf.Hash() != tlog.RecordHash(data) {
		t.Errorf("the hash is not that of %s: %v", data, err)
	}
}

func TestDecodeEntry(t *testing.T) {
	if e, err := DecodeEntry([]byte(sampleEntry())); err != nil || e.Cutoff != 4 {
		t.Fatalf("got %+v, %v", e, err)
	}
	for _, c := range []struct {
		edits []string
		newer bool
	}{
		{[]string{`"cutoff":4`, `"cutoff":6`}, false},
		{[]string{`"cutoff":4`, `"cutoff":0`}, false},
		{[]string{`"index":5`, `"index":"5"`}, false},
		{[]string{`"op":"revoke"`, `"op":"suspend"`}, true},
		{[]string{`"op":`, `"more":1,"op":`}, true},
		{[]string{`entry:v1`, `entry:v2`}, true},
		{[]string{`entry:v1`, `entry:v2`, `"index":5`, `"index":"5"`}, true},
	} {
		_, err := DecodeEntry([]byte(strings.NewReplacer(c.edits...).Replace(sampleEntry())))
		if err == nil || errors.Is(err, ErrUnsupported) != c.newer {
			t.Errorf("%q: got %v, want unsupported=%v", c.edits, err, c.newer)
		}
	}
}

func TestCheckpointHasOneSpelling(t *testing.T) {
	hash := tlog.RecordHash(nil).String()
	var c Checkpoint
	if err := c.UnmarshalText([]byte("log\n9\n" + hash + "\n")); err != nil || c != (Checkpoint{"log", 9, tlog.RecordHash(nil)}) {
		t.Fatalf("got %+v, %v", c, err)
	}
	for _, text := range []string{
		"", "log\n9\n" + hash, "log\n09\n" + hash + "\n", "log\n-9\n" + hash + "\n", "log\n9\n" + hash + "\r\n", "log\n9\n" + hash + "\nmore\n", "log\n9\nAAAA\n",
	} {
		if c.UnmarshalText([]byte(text)) == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func TestUnsignedLinesSurviveReformatting(t *testing.T) {
	var u Unsigned
	pretty := strings.ReplaceAll(sampleEntry(), `,"`, ",\r\n  \"")
	// Some JSON writers escape the slashes of base64.
	proof := `{"hashes":["` + strings.Repeat(`\/`, 42) + `8="],"index":0,"size":2,"type":"urn:countersign:proof:v1"}`
	if err := errors.Join(u.Parse(KindEntry.Type(), []byte(pretty)), u.Parse(KindProof.Type(), []byte(proof)), u.Parse("other", []byte(`{}`))); err != nil {
		t.Fatal(err)
	}
	if string(u.Get(id(sampleEntry()))) != sampleEntry() || len(u.Proofs) != 1 || len(u.Encode()) != 2 {
		t.Errorf("got %s", u.Encode())
	}
}

func FuzzEntry(f *testing.F) {
	f.Add([]byte(sampleEntry()))
	f.Fuzz(func(t *testing.T, line []byte) {
		if e, err := DecodeEntry(line); err == nil && (checkCanonical(line) != nil || e.Cutoff > e.Index) {
			t.Errorf("accepted %s", line)
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	f.Add([]byte("log\n9\n" + tlog.RecordHash(nil).String() + "\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var c Checkpoint
		if c.UnmarshalText(text) != nil {
			return
		}
		if again, _ := c.MarshalText(); !bytes.Equal(again, text) {
			t.Errorf("%q is written %q", text, again)
		}
	})
}
