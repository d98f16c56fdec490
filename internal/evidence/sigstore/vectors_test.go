package sigstore_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

const (
	github     = "https://token.actions.githubusercontent.com"
	beacon     = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
	sigstoreJS = "https://github.com/sigstore/sigstore-js/.github/workflows/release.yml@refs/heads/main"
	production = "sigstore-trusted-root/trusted_root.json"
	publicGood = "sigstore-go/public-good.json"
	aTxt       = "sha256:a0cfc71271d6e278e57cd332ff957c3f7043fdda354c4cbb190a30d56efa01bf"
	npm130     = "sha512:76176ffa33808b54602c7c35de5c6e9a4deb96066dba6533f50ac234f4f1f4c6b3527515dc17c06fbe2860030f410eee69ea20079bd3a2c6f3dcf3b329b10751"
)

type vector struct{ bundle, root, issuer, identity, key, digest string }

func conformance(name, root, digest string) vector {
	dir := "sigstore-conformance/" + name
	if root == "" {
		root = dir + "/trusted_root.json"
	}
	return vector{dir + "/bundle.sigstore.json", root, github, beacon, "", digest}
}

var (
	provenance    = conformance("happy-path-intoto-in-dsse-v3", production, aTxt)
	npmProvenance = vector{"sigstore-go/bundle-provenance.json", publicGood, github, sigstoreJS, "", npm130}
	npmPublish    = vector{"sigstore-go/bundle-publish.json", publicGood, "", "", "sigstore-go/publish_key.pub", npm130}
	managed       = "sigstore-conformance/managed-key-and-trusted-root/"
	vectors       = []vector{
		provenance, npmProvenance, npmPublish,
		conformance("happy-path-v0.1", production, aTxt),
		conformance("happy-path-v0.2", production, aTxt),
		conformance("happy-path-v0.3", production, aTxt),
		conformance("intoto-with-custom-trust-root", "", "sha256:330a043220fa13e01d68a7db39c89e12b0c4c3b6a0346fe624b0903f1303b5b2"),
		conformance("rekor2-checkpoint-cosigned", "", aTxt),
		conformance("rekor2-dsse-happy-path", "", aTxt),
		conformance("rekor2-happy-path", "", aTxt),
		{managed + "bundle.sigstore.json", managed + "trusted_root.json", "", "", managed + "key.pub", aTxt},
		{"sigstore-go/sigstore.js@2.0.0-provenance.sigstore.json", publicGood, github, sigstoreJS, "",
			"sha512:46d4e2f74c4877316640000a6fdf8a8b59f1e0847667973e9859f774dd31b8f1e0937813b777fb66a2ac67d50540fe34640966eee9fc2ccca387082b4c85cd3c"},
		{"sigstore-go/othername.sigstore.json", "sigstore-go/scaffolding.json", "http://oidc.local:8080", "foo!oidc.local", "",
			"sha256:bc103b4a84971ef6459b294a2b98568a2bfb72cded09d4acd1e16366a401f95b"},
	}
)

func file(t *testing.T, name string) []byte {
	t.Helper()
	if name == "" {
		return nil
	}
	return testenv.ReadFile(t, testenv.Vectors(t, name))
}

func (v vector) trust(t *testing.T) sigstore.Trust {
	return sigstore.Trust{TrustedRoot: file(t, v.root), Identity: cited.Identity{Issuer: v.issuer, Name: v.identity}, Key: file(t, v.key)}
}

// check does what `bundle verify` does.
func check(data []byte, trust sigstore.Trust, digest string) (*sigstore.Result, error) {
	verifier, err := sigstore.NewVerifier(trust)
	if err != nil {
		return nil, err
	}
	all, err := sigstore.Read(data)
	if err != nil {
		return nil, err
	}
	results, err := verifier.VerifyAny(all, "")
	if err != nil {
		return nil, err
	}
	if !results[0].About([]string{digest}) {
		return nil, attest.ArtifactMismatch.Errorf("not about it")
	}
	return results[0], nil
}

func expect(t *testing.T, what string, want attest.Reason, data []byte, trust sigstore.Trust, digest string) {
	t.Helper()
	if _, err := check(data, trust, digest); attest.ReasonOf(err) != want {
		t.Errorf("%s: %q (%v), want %q", what, attest.ReasonOf(err), err, want)
	}
}

func newKey(t *testing.T) (attest.Signer, []byte) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	signer, err := keys.NewSigner(private)
	if err != nil {
		t.Fatal(err)
	}
	der, _ := x509.MarshalPKIXPublicKey(public)
	return signer, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
}

// edit returns JSON with one member changed, or removed if the value is nil.
func edit(t *testing.T, data []byte, value any, path ...string) []byte {
	t.Helper()
	var members map[string]jsontext.Value
	err := json.Unmarshal(data, &members)
	switch {
	case err != nil:
	case len(path) > 1:
		members[path[0]] = edit(t, members[path[0]], value, path[1:]...)
	case value == nil:
		delete(members, path[0])
	default:
		members[path[0]], err = json.Marshal(value)
	}
	if err != nil {
		t.Fatal(err)
	}
	data, _ = json.Marshal(members)
	return data
}

func TestPublicBundles(t *testing.T) {
	for _, v := range vectors {
		t.Run(v.bundle, func(t *testing.T) {
			data, trust := file(t, v.bundle), v.trust(t)
			if r, err := check(data, trust, v.digest); err != nil || !r.Logged || r.SignedAt.IsZero() {
				t.Fatalf("%+v, %v", r, err)
			}
			expect(t, "another digest", attest.ArtifactMismatch, data, trust, v.digest[:len(v.digest)-2]+"00")
			for what, change := range map[string]func(*sigstore.Trust){
				"another identity": func(o *sigstore.Trust) {
					o.Identity.Name = strings.Replace(v.identity+"x", "!oidc.localx", "@oidc.local", 1)
				},
				"a part of it":         func(o *sigstore.Trust) { o.Identity.Name = v.identity[:len(v.identity)-1] },
				"a regular expression": func(o *sigstore.Trust) { o.Identity.Name = ".+" },
				"another source":       func(o *sigstore.Trust) { o.Identity.Source.Repository = "https://github.com/acme/app" },
				"another issuer":       func(o *sigstore.Trust) { o.Identity.Issuer = "https://accounts.example.com" },
			} {
				if other := trust; v.key == "" {
					change(&other)
					expect(t, what, attest.SignerMismatch, data, other, v.digest)
				}
			}
			for _, key := range []string{npmPublish.key, managed + "key.pub"} {
				if key != v.key {
					expect(t, "another key", attest.SignatureInvalid, data, sigstore.Trust{Key: file(t, key)}, v.digest)
				}
			}
			if v.key != "" {
				expect(t, "an identity for a key", attest.SignatureInvalid, data, sigstore.Trust{TrustedRoot: trust.TrustedRoot, Identity: cited.Identity{Issuer: github, Name: beacon}}, v.digest)
				if r, err := check(data, sigstore.Trust{Key: trust.Key}, v.digest); err != nil || r.Logged {
					t.Errorf("with the key alone: %+v, %v", r, err)
				}
			} else {
				expect(t, "no log entry", attest.SignatureInvalid, edit(t, data, nil, "verificationMaterial", "tlogEntries"), trust, v.digest)
			}
			if trust.TrustedRoot = file(t, "sigstore-go/scaffolding.json"); v.root == "sigstore-go/scaffolding.json" {
				trust.TrustedRoot = file(t, production)
			}
			expect(t, "another trusted root", attest.SignatureInvalid, data, trust, v.digest)
		})
	}
}

func TestNoPublicBundleIsLeftOut(t *testing.T) {
	dir := testenv.Vectors(t)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(name, "sigstore-") && filepath.Ext(name) == ".json" {
			if _, err := sigstore.Read(file(t, name)); (err == nil) != slices.ContainsFunc(vectors, func(v vector) bool { return v.bundle == name }) {
				t.Errorf("%s is a bundle with no test, or is tested and is none: %v", name, err)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func oneLine(data []byte) string {
	v := jsontext.Value(bytes.Clone(data))
	_ = v.Compact()
	return string(v)
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	wanted, other := oneLine(file(t, npmProvenance.bundle)), oneLine(file(t, npmPublish.bundle))
	pretty := jsontext.Value(wanted)
	_ = pretty.Indent()
	for name, text := range map[string]string{
		"npm's endpoint":          fmt.Sprintf(`{"attestations":[{"predicateType":"p","bundle":%s},{"predicateType":"q","bundle":%s,"signedAccessSignatureUrl":""}]}`, other, wanted),
		"GitHub's API":            fmt.Sprintf(`{"attestations":[{"bundle":%s,"repository_id":1,"bundle_url":"https://example.com"}]}`, wanted),
		"gh attestation download": other + "\n" + wanted + "\n",
		"gh attestation verify":   fmt.Sprintf(`[{"attestation":{"bundle":%s},"verificationResult":{}}]`, wanted),
		"joined on Windows":       "\ufeff" + other + "\r\n\r\n\ufeff" + wanted + "\r\n",
		"among other lines":       "# notes\n{\"a\":1}\n" + other[:100] + "\n" + `{"mediaType":"x","verificationMaterial":{}}` + "\n" + wanted,
		"pretty-printed":          strings.ReplaceAll(string(pretty), "\n", "\r\n"),
	} {
		expect(t, name, "", []byte(text), npmProvenance.trust(t), npm130)
		all, _ := sigstore.Read([]byte(text))
		if len(all) == 0 || string(all[len(all)-1].Original) != wanted {
			t.Errorf("%s: the original differs from the clean file's", name)
		}
	}
	trust := npmProvenance.trust(t)
	trust.TrustedRoot = []byte("\ufeff" + oneLine(file(t, "sigstore-go/scaffolding.json")) + "\r\n" + oneLine(trust.TrustedRoot) + "\r\n")
	expect(t, "two trusted roots", "", []byte(wanted), trust, npm130)
	trust.Identity.Name = beacon
	expect(t, "the nearest miss", attest.SignerMismatch, []byte(other+"\n"+wanted), trust, npm130)
}

func TestAlteredBundles(t *testing.T) {
	data, trust := file(t, provenance.bundle), provenance.trust(t)
	all, _ := sigstore.Read(data)
	other := format.Sum(nil)
	forged := bytes.ReplaceAll(format.Bytes(all[0].Envelope), []byte(format.ID(aTxt).Hex()), []byte(other.Hex()))
	expect(t, "another payload", attest.SignatureInvalid, edit(t, data, forged, "dsseEnvelope", "payload"), trust, string(other))
	expect(t, "no certificate", attest.StatementMalformed, edit(t, data, nil, "verificationMaterial", "certificate"), trust, aTxt)
	expect(t, "a newer version", attest.Unsupported, edit(t, data, "application/vnd.dev.sigstore.bundle.v0.4+json", "mediaType"), trust, aTxt)
	expect(t, "a bare envelope", attest.SignatureInvalid, attest.NewSet(all[0].Envelope).Bytes(), trust, aTxt)
	for _, text := range []string{"", "null", "{}", string(data[:len(data)/2]), strings.Repeat("[", 1e5), `{"attestations":[{"bundle":null,"bundle_url":"https://example.com"}]}`} {
		expect(t, fmt.Sprintf("%.20q", text), attest.BadInput, []byte(text), trust, aTxt)
	}

	blob, key := file(t, managed+"bundle.sigstore.json"), sigstore.Trust{Key: file(t, managed+"key.pub")}
	expect(t, "another message digest", attest.SignatureInvalid, edit(t, blob, make([]byte, 32), "messageSignature", "messageDigest", "digest"), key, "sha256:"+strings.Repeat("0", 64))
	expect(t, "no message digest", attest.SignatureInvalid, edit(t, blob, nil, "messageSignature", "messageDigest"), key, aTxt)

	// Protobuf has two spellings of a member, and we must not read one while it verifies the other.
	forgery := jsontext.Value(edit(t, attest.NewSet(all[0].Envelope).Bytes(), forged, "payload"))
	respelled := bytes.Replace(data, []byte(`"dsseEnvelope"`), []byte(`"dsse_envelope"`), 1)
	expect(t, "two envelopes", attest.StatementMalformed, edit(t, respelled, forgery, "dsseEnvelope"), trust, string(other))
	expect(t, "an envelope beside a signature", attest.StatementMalformed, edit(t, blob, forgery, "dsseEnvelope"), key, string(other))

	var foreign struct {
		Logs jsontext.Value `json:"ctlogs"`
	}
	if err := json.Unmarshal(file(t, "sigstore-go/scaffolding.json"), &foreign); err != nil {
		t.Fatal(err)
	}
	for what, root := range map[string][]byte{
		"another certificate log": edit(t, trust.TrustedRoot, foreign.Logs, "ctlogs"),
		"no authority":            edit(t, trust.TrustedRoot, nil, "certificateAuthorities"),
		"no log, and so no time":  edit(t, trust.TrustedRoot, nil, "tlogs"),
	} {
		trust.TrustedRoot = root
		expect(t, what, attest.SignatureInvalid, data, trust, aTxt)
	}
	trust.TrustedRoot = nil
	expect(t, "no trusted root", attest.BadInput, data, trust, aTxt)
}

func TestBareEnvelopesUnderAKey(t *testing.T) {
	signer, public := newKey(t)
	_, other := newKey(t)
	sign := func(statementType, digests string) []byte {
		e, err := attest.New(fmt.Appendf(nil, `{"_type":%q,"predicateType":"urn:x","subject":[{"digest":{%s}}]}`, statementType, digests)).Sign(signer)
		if err != nil {
			t.Fatal(err)
		}
		return attest.NewSet(e).Bytes()
	}
	digests := `"sha1":"00","sha256":"` + strings.ToUpper(format.ID(aTxt).Hex()) + `"`
	expect(t, "its key", "", sign(format.StatementType, digests), sigstore.Trust{Key: public}, aTxt)
	expect(t, "another key", attest.SignatureInvalid, sign(format.StatementType, digests), sigstore.Trust{Key: other}, aTxt)
	expect(t, "no statement", attest.StatementMalformed, sign("link", digests), sigstore.Trust{Key: public}, aTxt)
	weak := strings.Repeat("a", 40)
	expect(t, "a weak digest", attest.ArtifactMismatch, sign(format.StatementType, `"sha1":"`+weak+`"`), sigstore.Trust{Key: public}, "sha1:"+weak)
}
