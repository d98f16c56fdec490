package evidence_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	link "github.com/in-toto/attestation/go/predicates/link/v0"
	statement "github.com/in-toto/attestation/go/v1"
	"github.com/in-toto/in-toto-golang/in_toto"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func parse(t *testing.T, path string) *attest.Set {
	t.Helper()
	set, err := attest.Parse(testenv.ReadFile(t, path))
	must(t, err)
	return set
}

// statementIn returns an attestation as in-toto's own module reads it.
func statementIn(t *testing.T, path string) *statement.Statement {
	t.Helper()
	s := new(statement.Statement)
	must(t, protojson.Unmarshal(format.Bytes(signed.Intakes(parse(t, path))[0].Statement), s))
	must(t, s.Validate())
	return s
}

func digests(resources []*statement.ResourceDescriptor) map[string]in_toto.HashObj {
	byName := map[string]in_toto.HashObj{}
	for _, r := range resources {
		byName[r.GetName()] = r.GetDigest()
	}
	return byName
}

func TestAnAttestationStandsAlone(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	file := p.Path("sbom.intoto.jsonl")
	sbom := p.Write("sbom.json", "\ufeff{\r\n  \"version\": 1.50,\r\n  \"signer\": null, \"serial\": 12345678901234567890\r\n}\r\n")
	id := p.Must("attest", p.app, "--type", "cyclonedx", "--predicate", sbom, "--as", "builder", "-o", file)
	contains(t, string(format.Bytes(parse(t, file).Find(attest.ID(id)))), `"predicate":{"version":1.50,"signer":null,"serial":12345678901234567890}`)
	if s := statementIn(t, file); s.GetPredicateType() != "https://cyclonedx.org/bom" || s.GetSubject()[0].GetName() != "app.tar.gz" {
		t.Errorf("it says %v", s)
	}

	check := []string{"attest", "verify", file}
	if r := p.verdict(0, "", append(check, "--artifact", p.app, "--signer", "builder", "--type", "cyclonedx")...); r.Attestation.Signer != "builder" {
		t.Errorf("it reports %+v", r.Attestation)
	}
	contains(t, p.Must(append(check, "--root", p.Root)...), "does not say that anyone approved it", "Any actor")
	p.verdict(1, attest.ArtifactMismatch, append(check, "--artifact", sbom)...)
	p.verdict(1, attest.SignerMismatch, append(check, "--signer", "stranger")...)
	p.verdict(1, attest.TypeMismatch, append(check, "--type", "slsa")...)
	p.Fails(1, attest.RootMismatch, append(check, "--root", id)...)
	p.verdict(1, attest.StatementMissing, "verify", file, "--artifact", p.app) // nobody approved it
	contains(t, p.Run("verify", file, "--root", p.Root).Stderr, "attest verify")
	p.verdict(1, attest.StatementMissing, "attest", "verify", p.release())

	both := p.Write("both", strings.ReplaceAll(read(t, file)+"\n"+read(t, p.attest("stranger", p.app)), "\n", "\r\n"))
	p.verdict(0, "", "attest", "verify", both, "--signer", "builder", "--type", "cyclonedx")
	p.verdict(0, "", "attest", "verify", both, "--signer", "stranger")
	if r := p.Run("attest", "verify", both, "--signer", "stranger", "--type", "cyclonedx", "--root", p.Root); r.Exit != 1 {
		t.Errorf("two attestations added up to one: %+v", r)
	}
}

func TestRevocationGoesByTheLog(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	before := p.attest("builder", p.app)
	p.Advance(time.Hour)
	theft := p.Now().UTC().Format(time.RFC3339)
	p.Advance(time.Hour)
	after, retired := p.attest("builder", p.Write("malware", "evil")), p.attest("stranger", p.app)
	p.Must("revoke", "builder", "--reason", "compromised", "--since", theft)
	p.Must("revoke", "stranger", "--reason", "retired")
	p.Must("journal", "export", "-o", p.Path("journal"), before, after, retired)
	check := func(file string) []string { return []string{"attest", "verify", file, "--journal", p.Path("journal")} }
	p.verdict(0, "", check(before)...)
	p.verdict(0, "", check(retired)...)
	p.verdict(1, attest.Revoked, check(after)...)

	// The thief dates the record back, to the time and place of the good one.
	early, late := signed.Intakes(parse(t, before))[0], signed.Intakes(parse(t, after))[0]
	backdated := strings.ReplaceAll(read(t, after), `"time":"`+late.Time.String(), `"time":"`+early.Time.String())
	p.verdict(5, attest.ProofMissing, check(p.Write("backdated", backdated))...)
	p.verdict(1, attest.Revoked, check(p.Write("padded", backdated+read(t, after)))...)

	p.Advance(48 * time.Hour)
	p.verdict(1, attest.Revoked, check(after)...) // staleness hides nothing
}

func TestAnAlteredAttestationIsNotValid(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	file := p.attest("builder", p.app)
	text, in := read(t, file), signed.Intakes(parse(t, file))[0]
	encode := base64.StdEncoding.EncodeToString
	payload := format.Bytes(in.Statement)
	forged := bytes.Replace(payload, []byte(`"predicate":{}`), []byte(`"predicate":{"a":1}`), 1)
	altered := strings.Replace(text, encode(payload), encode(forged), 1)
	p.verdict(1, attest.StatementMissing, "attest", "verify", p.Write("altered", altered))
	p.verdict(1, attest.SignatureInvalid, "attest", "verify", p.Write("relinked", strings.ReplaceAll(altered, string(in.Statement.ID()), string(format.Sum(forged)))))
	p.verdict(1, attest.StatementMalformed, "attest", "verify", p.Write("misnamed", func() string {
		// The same key signs something that is no statement, and the record is made to name it.
		key, err := p.Open().Identity(t.Context(), home.Who{Principal: "builder"})
		must(t, err)
		e, err := attest.New([]byte("{}")).Sign(key)
		must(t, err)
		return string(attest.NewSet(e).Bytes()) + strings.ReplaceAll(text, string(in.Statement.ID()), string(e.ID()))
	}()))
	var unproved strings.Builder
	for line := range strings.Lines(text) {
		if !strings.Contains(line, format.KindProof.Type()) {
			unproved.WriteString(line)
		}
	}
	p.verdict(5, attest.ProofMissing, "attest", "verify", p.Write("unproved", unproved.String()))
}

func TestOnlyActorsAttest(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.policy("signer: builder", "signer: alice")
	h := p.Open()
	offer := func(principal string, payload []byte) error {
		key, err := h.Identity(t.Context(), home.Who{Principal: principal})
		must(t, err)
		e, err := attest.New(payload).Sign(key)
		must(t, err)
		authority, err := h.Authority(t.Context(), key)
		must(t, err)
		// Inside a bundle, so that it is read whatever its type.
		_, err = authority.Attest(t.Context(), &api.Attestation{Original: fmt.Appendf(nil, `{"mediaType":"","verificationMaterial":{},"dsseEnvelope":%s}`, attest.NewSet(e).Bytes())})
		return err
	}
	payload := format.Bytes(signed.Intakes(parse(t, p.attest("builder", p.app)))[0].Statement)
	must(t, offer("builder", payload))
	if err := offer("alice", payload); attest.ReasonOf(err) != attest.SignerMismatch {
		t.Errorf("an approver's attestation: %v", err)
	}
	if err := offer("builder", bytes.Replace(payload, []byte(slsa), []byte(format.KindManifest.Type()), 1)); attest.ReasonOf(err) != attest.StatementMalformed {
		t.Errorf("an actor's manifest: %v", err)
	}
	alice, err := h.Identity(t.Context(), home.Who{Principal: "alice"})
	must(t, err)
	e, err := attest.New(payload).Sign(alice)
	must(t, err)
	if _, err := signed.Attested(e, alice.Certificate); attest.ReasonOf(err) != attest.RoleMismatch {
		t.Errorf("a verifier, on an approver's attestation: %v", err)
	}
}

func TestASignerMustStillStandWhenItIsLogged(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	original := attest.NewSet(signed.Intakes(parse(t, p.attest("builder", p.app)))[0].Statement).Bytes()
	var step time.Duration
	h, err := home.Open(p.Dir, home.Env{Now: func() time.Time {
		defer p.Advance(step)
		return p.Now()
	}})
	must(t, err)
	defer h.Close()
	authority, err := h.Authority(t.Context(), nil)
	must(t, err)
	step = 8 * 24 * time.Hour // while the signature is checked
	if _, err := authority.Attest(t.Context(), &api.Attestation{Original: original}); attest.ReasonOf(err) != attest.CertificateExpired {
		t.Error(err)
	}
}

func TestBadInputSignsNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	for want, args := range map[string][]string{
		"about something":    {"--type", "slsa"},
		"want a URI":         {p.app, "--type", "provenance"},
		"Countersign's own":  {p.app, "--type", format.KindAction.Type()},
		"no such file":       {p.Path("absent"), "--type", "slsa"},
		"holds no files":     {mkdir(t, p.Path("empty")), "--type", "slsa"},
		"a JSON object":      {p.app, "--type", "slsa", "--predicate", p.Write("list.json", "[]")},
		"duplicate":          {p.app, "--type", "slsa", "--predicate", p.Write("twice.json", `{"a":1,"a":2}`)},
		"is not JSON":        {p.app, "--type", "slsa", "--predicate", p.app},
		"finds no commit":    {"--type", "slsa", "--commit", "HEAD", "--repo", p.Path("absent")},
		"certified as alice": {p.app, "--type", "slsa", "--as", "alice"},
	} {
		r := p.Run(append([]string{"attest", "-o", p.Path("out")}, args...)...)
		if _, err := os.Stat(p.Path("out")); r.Exit != 2 || !strings.Contains(r.Stderr, want) || err == nil {
			t.Errorf("%q: %+v, want %q and no file", args, r, want)
		}
	}
	contains(t, p.Run("attest", p.app, "--type", "slsa", "-o", p.app).Stderr, "a file of its own")
}

func TestFolders(t *testing.T) {
	p := newPipeline(t)
	t.Chdir(p.Path(""))
	for _, name := range []string{"dist/a", "dist/sub/ü b", "dist/sub/c.log", "dist/.git/HEAD", "dist/out.intoto.jsonl"} {
		mkdir(t, filepath.Dir(name))
		p.Write(name, name+"\r\n")
	}
	if runtime.GOOS != "windows" {
		must(t, os.Symlink("a", "dist/latest"))
		must(t, os.Symlink("..", "dist/loop"))
	}
	out := "dist/out.intoto.jsonl"
	p.Must("attest", "./dist/", "dist/a", "--type", "slsa", "--exclude", "*.log", "-o", out)
	want, err := in_toto.RecordArtifacts([]string{"dist"}, []string{"sha256"}, []string{"*.log", ".git/", "*.jsonl"}, nil, false, false)
	must(t, err)
	if runtime.GOOS != "windows" { // in-toto leaves it out
		want["dist/loop"] = map[string]string{"symlink": format.Sum([]byte("..")).Hex()}
	}
	if s := statementIn(t, out); !reflect.DeepEqual(digests(s.GetSubject()), want) || len(s.GetSubject()) != len(want) {
		t.Errorf("its subjects are %v, and in-toto records %v", s.GetSubject(), want)
	}

	p.Must("attest", "dist/sub", "--dir-hash", "--type", "slsa", "-o", out)
	sums := fmt.Sprintf("%x  c.log\n%x  ü b\n", sha256.Sum256([]byte("dist/sub/c.log\r\n")), sha256.Sum256([]byte("dist/sub/ü b\r\n")))
	p.verdict(0, "", "attest", "verify", out, "--digest", "dirHash:"+format.Sum([]byte(sums)).Hex())

	p.Must("attest", ".", "--type", "slsa", "-o", out)
	for name := range digests(statementIn(t, out).GetSubject()) {
		if strings.HasPrefix(name, "home/") {
			t.Errorf("it names %s, which is in the home", name)
		}
	}
}

func TestRunRecordsAStep(t *testing.T) {
	testenv.Program(t, "sh")
	p := newPipeline(t)
	t.Chdir(p.Path(""))
	t.Setenv("COUNTERSIGN_PASSPHRASE", "a secret")
	step := func(script string) (*link.Link, map[string]in_toto.HashObj, clitest.Result) {
		r := p.Run("attest", "run", "--as", "builder", "--name", "build", "--material", "app.tar.gz", "--product", "out", "-o", "step", "sh", "-c", script)
		s, l := statementIn(t, "step"), new(link.Link)
		predicate, err := json.Marshal(s.GetPredicate().AsMap())
		must(t, err)
		must(t, protojson.Unmarshal(predicate, l))
		return l, digests(s.GetSubject()), r
	}
	record := func(file string) map[string]in_toto.HashObj {
		all, err := in_toto.RecordArtifacts([]string{file}, []string{"sha256"}, nil, nil, false, false)
		must(t, err)
		return all
	}
	materials := record("app.tar.gz")

	l, subjects, r := step("exit 3")
	if r.Exit != 1 || l.GetByproducts().AsMap()["return-value"] != 3.0 || !reflect.DeepEqual(subjects, materials) {
		t.Errorf("a failed step: %+v, %v, %v", r, l, subjects)
	}
	p.verdict(4, attest.OutcomeFailed, "attest", "verify", "step")

	script := `echo "said$COUNTERSIGN_PASSPHRASE"; mkdir out; cp app.tar.gz out/app; echo changed >app.tar.gz`
	l, subjects, r = step(script)
	if r.Exit != 0 || !strings.HasPrefix(r.Stdout, "said\n") || l.GetName() != "build" || !reflect.DeepEqual(l.GetCommand(), []string{"sh", "-c", script}) ||
		l.GetByproducts().AsMap()["return-value"] != 0.0 || !reflect.DeepEqual(digests(l.GetMaterials()), materials) || !reflect.DeepEqual(subjects, record("out")) {
		t.Errorf("a step: %+v, %v, %v", r, l, subjects)
	}
	p.verdict(0, "", "attest", "verify", "step", "--type", "link", "--artifact", "out/app")

	p.Fails(2, attest.BadInput, "attest", "run", "--product", "absent", "--", "sh", "-c", "true")
	p.Fails(2, attest.BadInput, "attest", "run", "--product", "out", "--", "./absent")
	piped := p.Must("attest", "run", "--product", "out", "--", "sh", "-c", "echo noise")
	if strings.Contains(piped, "noise") {
		t.Error("the step's output is mixed into the attestation")
	}
}

func TestArtifactsAreStreamed(t *testing.T) {
	p := newPipeline(t)
	const size = 128 << 20
	must(t, os.Truncate(p.app, size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p.attest("builder", p.app)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > size/8 {
		t.Errorf("attesting %d bytes allocated %d", size, used)
	}
}
