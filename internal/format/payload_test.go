package format

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

const noon Time = 1_800_014_400 // 2027-01-15T12:00:00Z

func id(name string) ID { return Sum([]byte(name)) }

func edKey(seed byte) Key {
	k, _ := NewKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32)).Public())
	return k
}

func p256Key() Key {
	private, _ := ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{1}, 32))
	k, _ := NewKey(private.Public())
	return k
}

// samples returns a fresh, well-formed predicate of each kind.
func samples() []Predicate {
	tip := Tip{Hash: id("tip"), Length: 3}
	return []Predicate{
		&Root{Keys: []Key{edKey(1), p256Key()}, MaxLife: map[Role]int64{RoleActor: 60}, Origin: "log", Threshold: 2, Version: 1},
		&Certificate{Key: edKey(1), NotAfter: noon + 60, NotBefore: noon, Principal: "alice", Role: RoleApprover, Root: id("root")},
		&Binding{
			Enforcement: Enforced, Gate: Gate{Mode: ModeHuman, Threshold: 1}, Match: Match{"base": {Equals: []string{"main"}}},
			Name: "merge", Owner: Default, Policy: id("policy"), Root: id("root"),
			Tools: map[string]Tool{"git.merge": {Class: ClassWriteSource, Target: Target{Kind: "git", Spec: Object(`{"a":[1,true]}`)}}},
		},
		&Action{Arguments: id("arguments"), Fields: map[string]string{"base": "main"}, Nonce: "n", Signer: id("signer"), Time: noon, Tool: "git.merge", Work: Default},
		&Decision{Action: id("action"), Binding: id("binding"), NotAfter: noon + 60, NotBefore: noon, Signer: id("signer"), Verdict: Admit},
		&Grant{Action: id("action"), Binding: id("binding"), Decisions: []ID{id("decision")}, NotAfter: noon + 60, NotBefore: noon, Signer: id("signer")},
		&Claim{Action: id("action"), Budgets: []Budget{{1, id("binding")}}, Claimant: id("gateway"), Grant: id("grant"), Index: 7, Journal: tip, Signer: id("signer"), Time: noon},
		&ProbeRequest{Action: id("action"), Binding: id("binding"), Claim: id("claim"), NotAfter: noon + 60, NotBefore: noon, Signer: id("signer")},
		&Observation{Reply: id("reply"), Request: id("request"), Separation: Logical, Signer: id("signer"), Time: noon},
		&Manifest{
			Action: id("action"), Artifact: id("artifact"), Binding: id("binding"), Claim: id("claim"), Dispatch: Acknowledged, Grant: id("grant"),
			Independence: Unobserved, Outcome: Unobserved, Review: ReviewInternal, Separation: Logical, Signer: id("signer"),
		},
		&Receipt{Index: 8, Manifest: id("manifest"), Signer: id("signer"), Time: noon},
		&Change{Op: OpRevoke, Reason: "retired", Root: id("root"), Target: id("key")},
		&History{Base: "main", Binding: id("binding"), Commits: []string{"b2"}, Repo: "/repo", Signer: id("signer"), Since: "a1", Time: noon, Tip: "b2"},
		&Head{Checkpoint: Checkpoint{Origin: "log", Size: 9}, Journal: tip, NotAfter: noon + 60, Signer: id("signer"), Time: noon},
	}
}

// sample returns the sample of one type, after an edit.
func sample[P Predicate](edit func(P)) Predicate {
	for _, p := range samples() {
		if p, ok := p.(P); ok {
			edit(p)
			return p
		}
	}
	panic("no such sample")
}

func encoded(t testing.TB, p Predicate) string {
	t.Helper()
	payload, err := Encode(p)
	if err != nil {
		t.Fatal(err)
	}
	return string(Bytes(payload))
}

func isCanonical(data []byte) bool {
	v := jsontext.Value(bytes.Clone(data))
	return v.Canonicalize() == nil && bytes.Equal(v, data)
}

func TestEveryKindRoundTrips(t *testing.T) {
	if len(samples()) != len(decoders) {
		t.Fatalf("%d samples for %d kinds", len(samples()), len(decoders))
	}
	for _, p := range samples() {
		data := encoded(t, p)
		read := NewPayload([]byte(data))
		if err := Check(read); err != nil || KindOf(read) != p.Kind() || HeaderOf(read) != p.header() {
			t.Fatalf("%s: read as %q with %+v: %v", p.Kind(), KindOf(read), HeaderOf(read), err)
		}
		if again := encoded(t, read.predicate); again != data || !isCanonical([]byte(data)) {
			t.Errorf("%s: not canonical, or not stable:\n%s\n%s", p.Kind(), data, again)
		}
	}
}

// Any change to these bytes changes every id.
func TestWireForm(t *testing.T) {
	signer, manifest := strings.Repeat("a", 64), strings.Repeat("b", 64)
	got := encoded(t, &Receipt{Index: 8, Manifest: ID("sha256:" + manifest), Signer: ID("sha256:" + signer), Time: noon})
	want := `{"_type":"https://in-toto.io/Statement/v1","predicate":{"index":8,"manifest":"sha256:` + manifest + `","signer":"sha256:` + signer +
		`","time":"2027-01-15T12:00:00Z"},"predicateType":"urn:countersign:receipt:v1","subject":[{"digest":{"sha256":"` + manifest + `"},"name":"manifest"}]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMembersAreDeclaredInCanonicalOrder(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			if typ == reflect.TypeFor[Checkpoint]() {
				return // written as text
			}
			previous := ""
			for field := range typ.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if !IsName(name) || name <= previous {
					t.Errorf("%s: %q is declared after %q", typ, name, previous)
				}
				previous = name
				check(field.Type)
			}
		case reflect.String, reflect.Bool, reflect.Int64, reflect.Uint8, reflect.Array:
		default:
			t.Errorf("the strict reader has no rule for %s", typ)
		}
	}
	for _, v := range []any{statement[Header]{}, Leaf{}, Entry{}, Proof{}, Record{}, Assertion{}} {
		check(reflect.TypeOf(v))
	}
	for _, p := range samples() {
		check(reflect.TypeOf(p))
	}
}

func TestStrictReading(t *testing.T) {
	const malformed, unsupported = false, true
	good := encoded(t, sample(func(*Claim) {}))
	ext := func(value string) string { return `"ext":` + value + `,"grant":` }
	for name, c := range map[string]struct {
		old, new string
		newer    bool
	}{
		"space":              {`"index":7`, `"index": 7`, malformed},
		"final newline":      {`"action"}]}`, "\"action\"}]}\n", malformed},
		"second value":       {`"action"}]}`, `"action"}]}{}`, malformed},
		"byte-order mark":    {`{"_type"`, "\ufeff{\"_type\"", malformed},
		"order":              {`"count":1,"id":"` + string(id("binding")) + `"`, `"id":"` + string(id("binding")) + `","count":1`, malformed},
		"duplicate":          {`"index":7`, `"index":7,"index":7`, malformed},
		"absent":             {`"index":7,`, ``, malformed},
		"null":               {`"nonce":""`, `"nonce":null`, malformed},
		"needless escape":    {`"nonce":""`, `"nonce":"\u0061"`, malformed},
		"invalid UTF-8":      {`"nonce":""`, "\"nonce\":\"\xff\"", malformed},
		"lone surrogate":     {`"nonce":""`, `"nonce":"\ud800"`, malformed},
		"fraction":           {`"index":7`, `"index":7.0`, malformed},
		"exponent":           {`"index":7`, `"index":7e0`, malformed},
		"negative":           {`"index":7`, `"index":-7`, malformed},
		"2^53":               {`"index":7`, `"index":9007199254740992`, malformed},
		"number as string":   {`"index":7`, `"index":"7"`, malformed},
		"time with offset":   {`12:00:00Z`, `12:00:00+00:00`, malformed},
		"time with fraction": {`12:00:00Z`, `12:00:00.5Z`, malformed},
		"upper-case id":      {id("grant").Hex(), strings.ToUpper(id("grant").Hex()), malformed},
		"other subject":      {`{"sha256":"` + id("action").Hex(), `{"sha256":"` + id("other").Hex(), malformed},
		"old statement":      {`Statement/v1`, `Statement/v0.1`, malformed},
		"empty ext":          {`"grant":`, ext(`{}`), malformed},
		"ext is no object":   {`"grant":`, ext(`[1]`), malformed},
		"unsorted ext":       {`"grant":`, ext(`{"b":1,"a":1}`), malformed},
		"fraction in ext":    {`"grant":`, ext(`{"a":1.5}`), malformed},
		"null in ext":        {`"grant":`, ext(`{"a":null}`), malformed},
		"unknown, unsorted":  {`"index":7`, `"index":7,"a":1`, malformed},
		"unknown, and a bad": {`"index":7`, `"hue":1,"index":"7"`, malformed},
		"unknown member":     {`"index":7`, `"hue":1,"index":7`, unsupported},
		"unknown, nested":    {`"length":3`, `"length":3,"more":true`, unsupported},
		"unknown version":    {`claim:v1`, `claim:v2`, unsupported},
		"unknown kind":       {`claim:v1`, `pledge:v1`, unsupported},
	} {
		if !strings.Contains(good, c.old) {
			t.Fatalf("%s: the sample lacks %s", name, c.old)
		}
		p := NewPayload([]byte(strings.Replace(good, c.old, c.new, 1)))
		err := Check(p)
		if err == nil || errors.Is(err, ErrUnsupported) != c.newer {
			t.Errorf("%s: got %v, want unsupported=%v", name, err, c.newer)
		}
		if c.newer && HeaderOf(p).Signer != id("signer") {
			t.Errorf("%s: the signer of a newer statement is lost", name)
		}
		if claim, err := Decode[Claim](p); claim != nil || err == nil {
			t.Errorf("%s: decoded", name)
		}
	}
}

func TestDecodeWantsItsOwnKind(t *testing.T) {
	// The fast path looks for the last predicateType, and ext may hold one too.
	p := NewPayload([]byte(encoded(t, sample(func(c *Claim) { c.Ext = Object(`{"predicateType":"urn:countersign:grant:v1"}`) }))))
	if _, err := Decode[Grant](p); err == nil {
		t.Error("a claim decodes as a grant")
	}
	if c, err := Decode[Claim](p); err != nil || c.Index != 7 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestForeignPayloadsHaveNoKind(t *testing.T) {
	for _, data := range []string{``, `hello`, `[]`, `null`, `{"predicateType":"https://slsa.dev/provenance/v1","predicate":{}}`, `{"predicateType":"urn:countersign:claim"}`} {
		if p := NewPayload([]byte(data)); KindOf(p) != "" || Check(p) == nil {
			t.Errorf("%q has the kind %q: %v", data, KindOf(p), Check(p))
		}
	}
}

func TestEncodeRefuses(t *testing.T) {
	withKey := func(k Key, edit func(*Key)) Predicate {
		edit(&k)
		return sample(func(c *Certificate) { c.Key = k })
	}
	tool := func(tool Tool) Predicate { return sample(func(b *Binding) { b.Tools["t"] = tool }) }
	for _, c := range []struct {
		want string
		p    Predicate
	}{
		{"threshold", sample(func(r *Root) { r.Threshold = 0 })},
		{"threshold", sample(func(r *Root) { r.Threshold = 3 })},
		{"threshold", sample(func(r *Root) { r.Keys = nil })},
		{"listed twice", sample(func(r *Root) { r.Keys[1] = Key{Public: r.Keys[0].Public, Scheme: SchemeSSH} })},
		{"the one before it", sample(func(r *Root) { r.Version = 2 })},
		{"the one before it", sample(func(r *Root) { r.Version, r.Previous = 2, id("root") })},
		{"origin", sample(func(r *Root) { r.Origin = "two\nlines" })},
		{"role", sample(func(c *Certificate) { c.Role = "admin" })},
		{"principal", sample(func(c *Certificate) { c.Principal = "" })},
		{"notAfter", sample(func(c *Certificate) { c.NotAfter = c.NotBefore })},
		{"newer format", withKey(edKey(1), func(k *Key) { k.Scheme = "ml-dsa" })},
		{"Ed25519 or", withKey(edKey(1), func(k *Key) { k.Public = append(k.Public, 0) })},
		{"not on curve", withKey(p256Key(), func(k *Key) { k.Public[len(k.Public)-1] ^= 1 })},
		{"algorithm", withKey(edKey(1), func(k *Key) { k.Scheme = SchemeP256 })},
		{"algorithm", withKey(p256Key(), func(k *Key) { k.Scheme = SchemeEd25519 })},
		{"application", withKey(edKey(1), func(k *Key) { k.Application = "ssh:" })},
		{"origin", withKey(p256Key(), func(k *Key) { k.Scheme, k.RPID = SchemeWebAuthn, "example.com" })},
		{"origin", withKey(p256Key(), func(k *Key) { k.Scheme, k.Origin = SchemeWebAuthn, "https://example.com" })},
		{"origin", withKey(p256Key(), func(k *Key) { k.Credential = "AA" })},
		{"threshold", sample(func(b *Binding) { b.Gate.Threshold = 0 })},
		{"mode", sample(func(b *Binding) { b.Gate.Mode = "" })},
		{"presence", sample(func(b *Binding) { b.Gate.Presence = "near" })},
		{"enforcement", sample(func(b *Binding) { b.Enforcement = "" })},
		{"class", tool(Tool{})},
		{"go together", tool(Tool{Class: ClassRead, Probe: "probe"})},
		{"ASCII", sample(func(a *Action) { a.Fields["é"] = "" })},
		{"not a time", sample(func(a *Action) { a.Time = 0 })},
		{"not an id", sample(func(a *Action) { a.Signer = "" })},
		{"UTF-8", sample(func(a *Action) { a.Tool = "\xff" })},
		{"verdict", sample(func(d *Decision) { d.Verdict = "maybe" })},
		{"one action or one actor", sample(func(d *Decision) { d.Action = "" })},
		{"one action or one actor", sample(func(d *Decision) { d.Standing.Actor = "agent" })},
		{"only admit", sample(func(d *Decision) { d.Action, d.Standing.Actor, d.Verdict = "", "agent", Refuse })},
		{"cited twice", sample(func(g *Grant) { g.Decisions = slices.Repeat(g.Decisions, 2) })},
		{"whole number", sample(func(c *Claim) { c.Index = -1 })},
		{"separation", sample(func(o *Observation) { o.Separation = Organizational })},
		{"dispatch", sample(func(m *Manifest) { m.Dispatch = "SENT" })},
		{"go together", sample(func(m *Manifest) { m.Request = id("request") })},
		{"newer format", sample(func(c *Change) { c.Op = "annul" })},
		{"reason", sample(func(c *Change) { c.Reason = "free text" })},
		{"either the root", sample(func(c *Change) { c.Signer = id("signer") })},
		{"since a time", sample(func(c *Change) { c.All, c.Since = true, noon })},
		{"journal is empty", sample(func(h *Head) { h.Journal.Length = 0 })},
	} {
		if _, err := Encode(c.p); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.p.Kind(), err, c.want)
		}
	}
}

func TestEmptyAndNilEncodeAlike(t *testing.T) {
	empty := sample(func(c *Change) { c.Narrowing = Narrowing{Match: Match{}, Tools: []string{}} })
	if encoded(t, empty) != encoded(t, sample(func(*Change) {})) {
		t.Error("an empty narrowing is written")
	}
}

func TestPayloadLimits(t *testing.T) {
	room := MaxPayload - len(encoded(t, sample(func(*Claim) {})))
	for name, over := range map[string]func(by int) Predicate{
		"1 MiB": func(by int) Predicate { return sample(func(c *Claim) { c.Nonce = strings.Repeat("x", room+by) }) },
		"64 levels": func(by int) Predicate {
			n := MaxNesting - 2 + by // the statement and the predicate are levels too
			return sample(func(c *Claim) { c.Ext = Object(strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n)) })
		},
		"256 statements": func(by int) Predicate {
			return sample(func(g *Grant) { g.Evidence = slices.Repeat([]Evidence{{Digest: id("e")}}, MaxStatements-1+by) })
		},
		"1000000 entries": func(by int) Predicate { return sample(func(h *Head) { h.Journal.Length = int64(MaxJournal + by) }) },
	} {
		if _, err := Encode(over(0)); err != nil {
			t.Errorf("at %s: %v", name, err)
		}
		if _, err := Encode(over(1)); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), name) {
			t.Errorf("past %s: %v", name, err)
		}
	}
}

func TestAnyTextIsWrittenCanonically(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		fields := rapid.MapOfN(rapid.StringMatching(`[!-~]{1,6}`), rapid.String(), 1, 6).Draw(rt, "fields")
		payload, err := Encode(sample(func(a *Action) { a.Fields = fields }))
		if err != nil {
			rt.Fatal(err)
		}
		if a, _ := Decode[Action](payload); !isCanonical(Bytes(payload)) || !reflect.DeepEqual(a.Fields, fields) {
			rt.Fatalf("wrote %s", Bytes(payload))
		}
	})
}

// Whatever is accepted is canonical, and is the one encoding of its content.
func FuzzPayload(f *testing.F) {
	for _, p := range samples() {
		f.Add([]byte(encoded(f, p)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := NewPayload(data)
		if Check(p) == nil && (checkCanonical(data) != nil || encoded(t, p.predicate) != string(data)) {
			t.Errorf("accepted %s", data)
		}
	})
}
