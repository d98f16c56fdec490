package attest_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// packet returns one line of each sort, in the order in which a set writes them.
func packet() []string {
	return []string{
		line(signed("first", "alice")),
		line(signed("second", "bob")),
		`{"index":1,"type":"urn:countersign:entry:v1"}`,
		`{"hashes":[],"index":0,"size":1,"type":"urn:countersign:proof:v1"}`,
	}
}

func indent(text string) string {
	var b bytes.Buffer
	return testenv.Must(&b, json.Indent(&b, []byte(text), "", "  ")).String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	p := packet()
	clean, array := strings.Join(p, "\n")+"\n", "["+strings.Join(p, ",")+"]"
	for name, text := range map[string]string{
		"clean":             clean,
		"no final newline":  strings.TrimSpace(clean),
		"CRLF, blank lines": strings.Join(p, "\r\n\r\n"),
		"byte-order mark":   "\ufeff" + clean,
		"joined with cat":   "\ufeff" + strings.Join(p, "\n\ufeff"),
		"pretty":            indent(p[0]) + indent(p[1]) + "\n" + indent(p[2]) + indent(p[3]),
		"array":             indent(array),
		"foreign lines":     `{"type":7}` + "\n3\n" + `{"payload":"","payloadType":"other"}` + "\n" + `{"in":` + line(signed("third")) + "}\n" + clean,
		"damaged lines":     "# a comment\n{\"cut\":\n" + clean + "\xff",
	} {
		if s, err := attest.Parse([]byte(text)); err != nil || string(s.Bytes()) != clean {
			t.Errorf("%s: read differently: %v", name, err)
		}
	}
}

func TestMissingStatementNamesTheDamage(t *testing.T) {
	p, second := packet(), signed("second").ID()
	for text, want := range map[string]string{p[0]: "missing or was altered", p[0] + "\n" + p[1][:40]: "line 2 is not JSON"} {
		var s attest.Set
		if err := s.Merge(testenv.Must(attest.Parse([]byte(text)))); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Get(second); attest.ReasonOf(err) != attest.StatementMissing || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCopiesPoolTheirSignaturesInAnyOrder(t *testing.T) {
	copies := []string{line(signed(statement)), line(signed(statement, "alice")), line(signed(statement, "bob")), line(signed("other", "carol"))}
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.Permutation(copies).Draw(t, "order")
		cut := rapid.IntRange(0, len(order)).Draw(t, "cut")
		s := testenv.Must(attest.Parse([]byte(strings.Join(order[:cut], "\n"))))
		if err := s.Merge(testenv.Must(attest.Parse([]byte(strings.Join(order[cut:], "\n"))))); err != nil {
			t.Fatal(err)
		}
		e := testenv.Must(s.Get(signed(statement).ID()))
		if !opens(e, "alice") || !opens(e, "bob") || opens(e, "carol") || len(slices.Collect(s.All())) != 2 {
			t.Fatalf("got %s", s.Bytes())
		}
	})
}

func TestSetInsideJSON(t *testing.T) {
	type message struct{ Set *attest.Set }
	sent := message{testenv.Must(attest.Parse([]byte(strings.Join(packet(), "\n"))))}
	var got message
	if err := json.Unmarshal(testenv.Must(json.Marshal(sent)), &got); err != nil || !bytes.Equal(got.Set.Bytes(), sent.Set.Bytes()) {
		t.Errorf("it did not survive: %v", err)
	}
}

func TestNestingLimit(t *testing.T) {
	deep := strings.Repeat("[", format.MaxNesting+1)
	for _, text := range []string{deep, "not JSON\n" + deep + "\n{}"} {
		if _, err := attest.Parse([]byte(text)); attest.ReasonOf(err) != attest.TooLarge {
			t.Errorf("got %v", err)
		}
	}
}

func TestShortObjectsCostNoMemory(t *testing.T) {
	text := []byte(strings.Repeat("{}\n", 100_000))
	if n := testing.AllocsPerRun(1, func() { _, _ = attest.Parse(text) }); n > 100 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(strings.Join(packet(), "\n")))
	f.Add([]byte("[" + strings.Join(packet(), ",") + "]\n{"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := attest.Parse(data)
		if err != nil {
			return
		}
		if again := testenv.Must(attest.Parse(s.Bytes())); !bytes.Equal(again.Bytes(), s.Bytes()) {
			t.Errorf("%s became %s", s.Bytes(), again.Bytes())
		}
	})
}
