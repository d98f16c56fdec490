package bench

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigverify "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// BenchmarkPacket verifies a packet from its bytes, with nothing remembered.
func BenchmarkPacket(b *testing.B) {
	f, action := merges(b, 1000)
	packet := extract(b, f, action)
	sent, statements := packet.Bytes(), slices.Collect(packet.All())
	check := func() {
		set, err := attest.Parse(sent)
		must(b, err)
		must(b, verify.Packet(set, verify.Options{Root: f.Root, Now: f.Now.Std()}).Err())
	}
	// The floor may count only signatures that the verdict depends on.
	for i, e := range statements {
		set, err := attest.Parse(bytes.Replace(sent, attest.NewSet(e).Bytes(), attest.NewSet(attest.New(format.Bytes(e))).Bytes(), 1))
		must(b, err)
		if verify.Packet(set, verify.Options{Root: f.Root, Now: f.Now.Std()}).Err() == nil {
			b.Fatalf("the packet is valid without the signature of statement %d, a %s", i, format.KindOf(e))
		}
	}
	peer := sigstoreCheck(b, packet)
	asMany := func() {
		for range statements {
			peer()
		}
	}

	spent := interleave(b, cpu, 50, check, bareVerify(statements...), asMany)
	reportTime(b, "verify", spent[0])
	reportRatio(b, "floor", spent[0], spent[1])
	reportRatio(b, "sigstore-go", spent[0], spent[2])
	b.ReportMetric(float64(len(statements)), "signatures")
}

// sigstoreCheck returns a function that verifies a packet's manifest from the
// bytes of a Sigstore bundle, under a key that is loaded beforehand.
func sigstoreCheck(b *testing.B, packet *attest.Set) func() {
	exported, err := sigstore.Export(packet)
	must(b, err)
	public, err := cryptoutils.UnmarshalPEMToPublicKey(exported.PublicKey)
	must(b, err)
	key, err := signature.LoadDefaultVerifier(public)
	must(b, err)
	verifier, err := sigverify.NewVerifier(root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
		return root.NewExpiringKey(key, time.Time{}, time.Time{}), nil
	}), sigverify.WithNoObserverTimestamps())
	must(b, err)
	policy := sigverify.NewPolicy(sigverify.WithoutArtifactUnsafe(), sigverify.WithKey())
	return func() {
		var parsed bundle.Bundle
		must(b, parsed.UnmarshalJSON(exported.Bundle))
		_, err := verifier.Verify(&parsed, policy)
		must(b, err)
	}
}

// BenchmarkVerifyCommand runs countersign-verify on a packet, and cosign on
// that packet's manifest alone.
func BenchmarkVerifyCommand(b *testing.B) {
	cosign, countersign := testenv.Program(b, "cosign"), build(b, "countersign-verify")
	f, action := merges(b, 1000)
	packet := extract(b, f, action)
	exported, err := sigstore.Export(packet)
	must(b, err)
	dir := b.TempDir()
	file := func(name string, data []byte) string {
		must(b, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	ours := []string{file("packet.intoto.jsonl", packet.Bytes()), "--root", string(f.Root), "--at", f.Now.String()}
	theirs := []string{
		"verify-blob-attestation", "--bundle", file("bundle.json", exported.Bundle), "--key", file("key.pub", exported.PublicKey),
		"--trusted-root", file("root.json", []byte(`{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)),
		"--insecure-ignore-tlog", "--type", exported.PredicateType, file("action", format.Bytes(action)),
	}
	var oursUsed, theirsUsed time.Duration
	run(b, countersign, ours...) // so that both programs are in the page cache
	run(b, cosign, theirs...)

	spent := interleave(b, wall, 20,
		func() { oursUsed += run(b, countersign, ours...) },
		func() { theirsUsed += run(b, cosign, theirs...) })
	reportTime(b, "verify", spent[0])
	reportRatio(b, "cosign", spent[0], spent[1])
	reportRatio(b, "cosign-cpu", oursUsed, theirsUsed)
}
