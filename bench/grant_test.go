package bench

import (
	"crypto/ed25519"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
	"github.com/biscuit-auth/biscuit-go/v2/datalog"
	"github.com/biscuit-auth/biscuit-go/v2/parser"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/grant"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/revocation"
)

// BenchmarkGrant checks a grant and its action from their bytes. What they rest
// on has been seen before, so its signatures are known; all else is judged anew.
func BenchmarkGrant(b *testing.B) {
	f := audittest.New(b)
	f.Publish(func(binding *format.Binding) {
		binding.Match = format.Match{"repo": {Equals: []string{audittest.Repo}}, "base": {Equals: []string{audittest.Base}}}
	})
	standing := f.Log(f.Decision("alice", format.Decision{
		Standing: format.Standing{Actor: "agent", Profile: format.Default, Match: format.Match{"head": {Pattern: "topic-*"}}},
	}))
	action := f.Propose(1)
	f.Seal(f.Claim(action, standing), format.Confirmed)
	packet := extract(b, f, action)

	journal, err := revocation.Open(f.Root, packet)
	must(b, err)
	fresh := append(signed.OfKind(packet, format.KindGrant), action)
	sent := attest.NewSet(fresh...).Bytes()
	warm := slices.Concat(signed.OfKind(packet, format.KindCertificate), signed.OfKind(packet, format.KindBinding), signed.OfKind(packet, format.KindDecision))
	check := func() {
		set, err := attest.Parse(sent)
		must(b, err)
		set.Add(warm...)
		_, err = grant.Check(journal, set, "gateway", f.Now.Std())
		must(b, err)
	}
	check()

	spent := interleave(b, cpu, 500, check, bareVerify(fresh...), biscuitCheck(b, f.Now.Std()))
	reportTime(b, "check", spent[0])
	reportRatio(b, "floor", spent[0], spent[1])
	reportRatio(b, "biscuit", spent[0], spent[2])
}

// biscuitCheck returns a function that authorizes the same merge from the bytes
// of a token with two blocks. The authorizer's own Datalog is parsed beforehand.
func biscuitCheck(b *testing.B, now time.Time) func() {
	values := parser.ParametersMap{
		"repo": biscuit.String(audittest.Repo), "base": biscuit.String(audittest.Base),
		"now": biscuit.Date(now), "end": biscuit.Date(now.Add(format.MaxWindow)),
	}
	first, err := parser.FromStringBlockWithParams(`right("git.merge", {repo}, {base});`, values)
	must(b, err)
	second, err := parser.FromStringBlockWithParams(`check if head($h), $h.starts_with("topic-"); check if time($t), $t < {end};`, values)
	must(b, err)
	request, err := parser.FromStringAuthorizerWithParams(`head("topic-1"); time({now}); allow if right("git.merge", {repo}, {base});`, values)
	must(b, err)

	key := keytest.Ed25519("biscuit")
	builder := biscuit.NewBuilder(key)
	must(b, builder.AddBlock(first))
	token, err := builder.Build()
	must(b, err)
	block := token.CreateBlock()
	must(b, block.AddBlock(second))
	token, err = token.Append(rand.Reader, block.Build())
	must(b, err)
	sent, err := token.Serialize()
	must(b, err)

	public := key.Public().(ed25519.PublicKey)
	patient := biscuit.WithWorldOptions(datalog.WithMaxDuration(time.Minute)) // its own 2 ms can run out on a busy machine
	return func() {
		token, err := biscuit.Unmarshal(sent)
		must(b, err)
		authorizer, err := token.Authorizer(public, patient)
		must(b, err)
		authorizer.AddAuthorizer(request)
		must(b, authorizer.Authorize())
	}
}
