package attest_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

// Its base64 has padding, and differs between the two alphabets.
const statement = `{"a":"???>>>"}`

func signer(name string) attest.Signer { return keytest.New(format.SchemeEd25519, name) }

func verifier(name string) attest.Verifier {
	return testenv.Must(keys.NewVerifier(keytest.Ed25519(name).Public()))
}

func signed(payload string, names ...string) *attest.Envelope {
	e := attest.New([]byte(payload))
	for _, name := range names {
		e = testenv.Must(e.Sign(signer(name)))
	}
	return e
}

func line(e *attest.Envelope) string { return string(testenv.Must(e.MarshalJSON())) }

func opens(e *attest.Envelope, name string) bool {
	_, err := e.Open(verifier(name))
	return err == nil
}

func TestSignAndOpen(t *testing.T) {
	one := signed(statement, "alice")
	two := testenv.Must(one.Sign(signer("bob")))
	if two.ID() != one.ID() || one.ID() != format.Sum([]byte(statement)) {
		t.Error("the id is not that of the payload")
	}
	if !opens(two, "alice") || !opens(two, "bob") || !opens(one, "alice") {
		t.Error("a signer's key does not open it")
	}
	for range 2 { // a failure must not be remembered as a success
		if got, err := one.Open(verifier("bob")); got != nil || attest.ReasonOf(err) != attest.SignatureInvalid {
			t.Errorf("under another key: %q, %v", got, err)
		}
	}
	if line(testenv.Must(one.Sign(signer("alice")))) != line(one) {
		t.Error("one signature is held twice")
	}
}

func TestEnvelopeIsImmutable(t *testing.T) {
	data := []byte(statement)
	e := testenv.Must(attest.New(data).Sign(signer("alice")))
	clear(data)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			got, err := e.Open(verifier("alice"))
			if string(got) != statement {
				t.Errorf("got %q, %v", got, err)
			}
			clear(got)
		})
	}
	wg.Wait()
}

func TestEnvelopesAreReadLiberally(t *testing.T) {
	sig := testenv.Must(signer("alice").Sign(dsse.PAE(format.PayloadType, []byte(statement))))
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
		for _, signatures := range []string{
			`{"sig":"SIG"}`,
			`{"keyid":"someone else","sig":"SIG","cert":{}}`,
			`{"keyid":7,"sig":"SIG"}`,
			`null,"x",{},{"sig":"!"},{"sig":5},{"sig":"AAAA"},{"sig":"SIG"}`,
		} {
			text := fmt.Sprintf(`{"more":[1],"signatures":[%s],"payloadType":%q,"payload":%q}`,
				strings.ReplaceAll(signatures, "SIG", enc.EncodeToString(sig)), format.PayloadType, enc.EncodeToString([]byte(statement)))
			if e, err := attest.ParseEnvelope([]byte(text)); err != nil || !opens(e, "alice") {
				t.Errorf("%s does not open: %v", text, err)
			}
		}
	}
}

func TestParseEnvelopeRefuses(t *testing.T) {
	for _, text := range []string{
		``, `null`, `[]`, `{"payload":"e30="}`, `{"payloadType":"t"}`, `{"payload":"!","payloadType":"t"}`,
		`{"Payload":"e30=","payloadType":"t"}`, `{"payload":"e30=","payload":"e30=","payloadType":"t"}`,
	} {
		if _, err := attest.ParseEnvelope([]byte(text)); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func TestTheTypeIsSigned(t *testing.T) {
	text := strings.Replace(line(signed(statement, "alice")), format.PayloadType, "text/plain", 1)
	if opens(testenv.Must(attest.ParseEnvelope([]byte(text))), "alice") {
		t.Error("it opens under another payload type")
	}
}

// A key that signs text for some other purpose has not made a statement.
func TestOnlyAnInTotoEnvelopeHoldsOurStatements(t *testing.T) {
	id := format.Sum(nil)
	ours := attest.New(format.Bytes(testenv.Must(format.Encode(&format.Receipt{Manifest: id, Signer: id, Time: 1}))))
	other := testenv.Must(attest.ParseEnvelope([]byte(strings.Replace(line(ours), format.PayloadType, "text/plain", 1))))
	if format.KindOf(ours) != format.KindReceipt || format.KindOf(other) != "" || format.Check(other) == nil || format.HeaderOf(other).Signer != "" {
		t.Errorf("the kinds are %q and %q", format.KindOf(ours), format.KindOf(other))
	}
}

func TestSignatureLimit(t *testing.T) {
	e := signed(statement)
	for i := range format.MaxSignatures {
		e = testenv.Must(e.Sign(signer(fmt.Sprint(i))))
	}
	_, sign := e.Sign(signer("one more"))
	_, pool := attest.Parse([]byte(line(e)), []byte(line(signed(statement, "one more"))))
	if attest.ReasonOf(sign) != attest.TooLarge || attest.ReasonOf(pool) != attest.TooLarge {
		t.Errorf("got %v and %v", sign, pool)
	}
}

func TestDSSEVector(t *testing.T) {
	dir := testenv.Vectors(t, "dsse-spec")
	v := testenv.Must(keys.NewVerifier(testenv.Must(testenv.Must(keyfile.ReadPublic(dir + "/key.pub.pem")).Parse())))
	e := testenv.Must(attest.ParseEnvelope(testenv.ReadFile(t, dir, "envelope.json")))
	if got, err := e.Open(v); string(got) != "hello world" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := e.Open(expect(testenv.ReadFile(t, dir, "pae.txt"))); err != nil {
		t.Error("the signed bytes are not those of the specification")
	}
}

// expect accepts any signature over one message.
type expect string

func (e expect) Verify(message, _ []byte) bool { return string(message) == string(e) }

func TestReasonsAndExitCodes(t *testing.T) {
	for _, c := range []struct {
		err    error
		reason attest.Reason
		exit   int
	}{
		{nil, "", 0},
		{fmt.Errorf("wrapped: %w", attest.Revoked.Errorf("no")), attest.Revoked, 1},
		{attest.Reason("from_a_later_release").Errorf("no"), "from_a_later_release", 1},
		{errors.New("plain"), attest.BadInput, 2},
		{format.OverLimit("it", 1, "byte"), attest.TooLarge, 2},
		{&attest.Error{Reason: attest.ApprovalMissing, Waiting: true}, attest.ApprovalMissing, 3},
		{attest.OutcomeUnresolved.Errorf("no"), attest.OutcomeUnresolved, 4},
		{format.ErrUnsupported, attest.Unsupported, 5},
		{attest.HeadStale.Errorf("no"), attest.HeadStale, 5},
		{attest.Unavailable.Errorf("no"), attest.Unavailable, 6},
	} {
		if reason, exit := attest.ReasonOf(c.err), attest.ExitCode(c.err); reason != c.reason || exit != c.exit {
			t.Errorf("%v: got %s and %d, want %s and %d", c.err, reason, exit, c.reason, c.exit)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	usual := line(signed(statement, "alice"))
	for _, instead := range []string{`"payload":"`, "\"payload\":\"\r", `"payload":"\n`} {
		f.Add([]byte(strings.Replace(usual, `"payload":"`, instead, 1)))
	}
	alice := verifier("alice")
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := attest.ParseEnvelope(data)
		if err != nil {
			return
		}
		// A space in front changes nothing, but that the shortcut for the usual spelling is not taken.
		if slow, err := attest.ParseEnvelope(append([]byte(" "), data...)); err != nil || line(slow) != line(e) {
			t.Fatalf("the two ways of reading differ on %s: %v", line(e), err)
		}
		if got, err := e.Open(alice); err == nil && !bytes.Equal(got, []byte(statement)) {
			t.Errorf("opened %q, which was never signed", got)
		}
		if again := testenv.Must(attest.ParseEnvelope([]byte(line(e)))); line(again) != line(e) {
			t.Errorf("%s became %s", line(e), line(again))
		}
	})
}
