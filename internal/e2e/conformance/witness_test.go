package conformance

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	f "github.com/countersign/countersign/internal/format"
)

// A witnessing is how a world has its log cosigned.
type witnessing struct {
	origin  string            // by default, the right one
	signers map[string]f.Time // each witness, and how far ahead its clock is
	state   attest.ID         // that the log commits to; by default, the right one
	edit    func(*f.Cosigned)
	lines   []f.Cosigned
}

// vkey writes a verifier key, without the product's help.
func (w *world) vkey(name, key string, keyType byte) (text string, id []byte) {
	public := w.key(key).Key.Public
	typed := append([]byte{keyType}, public[len(public)-32:]...)
	sum := sha256.Sum256(append([]byte(name+"\n"), typed...))
	return fmt.Sprintf("%s+%x+%s", name, sum[:4], base64.StdEncoding.EncodeToString(typed)), sum[:4]
}

// trusting gives the verifier a policy. In it, w1 to w3 are defined, and {NAME=KEY} is a witness's key.
func trusting(rest string) func(*world) {
	return func(w *world) {
		w.policy = "witness w1 {w1=w1}\nwitness w2 {w2=w2} https://w2.example\nwitness w3 {w3=w3}\n" + rest
		for _, pair := range [][2]string{{"w1", "w1"}, {"w2", "w2"}, {"w3", "w3"}, {"twin", "w1"}} {
			key, _ := w.vkey("example.com/"+pair[0], pair[1], 4)
			w.policy = strings.ReplaceAll(w.policy, "{"+pair[0]+"="+pair[1]+"}", key)
		}
		for _, name := range []string{"log", "w3"} {
			key, _ := w.vkey(origin, name, 1)
			w.policy = strings.ReplaceAll(w.policy, "{log="+name+"}", key)
		}
	}
}

const twoOfThree = "group most 2 w1 w2 w3\nquorum most\n"

// commit certifies the log's key, ends the log in a state leaf, and has witnesses sign.
func (w *world) commit() {
	by := w.witnessed
	if by == nil {
		return
	}
	if by.origin == "" {
		if by.origin = origin; w.epoch != "" {
			by.origin += "/" + w.epoch.Hex()[:16]
		}
	}
	c := &f.Certificate{Key: w.key("log").Key, Principal: by.origin, Role: f.RoleLog, Root: w.root, NotBefore: start, NotAfter: start + 7305*day}
	w.enter("log", f.KindCertificate, f.Entry{ID: w.sign("log", c, w.rootKeys...), Op: f.OpCertificate})
	if w.stage("state"); by.state == "" {
		by.state = w.tree().Hash()
	}
	index := w.log(f.KindState, f.Sum(get(f.Marshal(map[string]any{"index": w.size, "journal": w.tip(), "state": by.state}))))
	log := w.checkpoint()
	log.Origin = by.origin
	line := f.Cosigned{
		Hashes: get(tlog.ProveRecord(w.size, index, w)), Signature: get(w.key("log").Sign([]byte(log.String()))),
		Signer: w.id("log"), Time: w.now, Type: f.KindCosigned.Type(),
	}
	for _, name := range []string{"w1", "w2", "w3", "twin"} {
		if ahead, signs := by.signers[name]; signs {
			key := strings.Replace(name, "twin", "w1", 1)
			_, id := w.vkey("example.com/"+name, key, 4)
			signature := get(w.key(key).Sign(fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", int64(w.now+ahead), log)))
			line.Cosignatures = append(line.Cosignatures, f.Cosignature{Name: "example.com/" + name, Signature: append(binary.BigEndian.AppendUint64(id, uint64(w.now+ahead)), signature...)})
		}
	}
	if by.edit != nil {
		by.edit(&line)
	}
	data := get(f.Marshal(line))
	if rewrite := w.rewrite["cosigned"]; rewrite != nil {
		data = rewrite(data)
	}
	var parsed f.Unsigned
	_ = parsed.Parse(line.Type, data) // one that is damaged is left out
	by.lines = parsed.Cosigned
}

func witnessed(steps ...func(*world)) func(*world) {
	return small(func(w *world) { w.witnessed = &witnessing{signers: map[string]f.Time{"w1": 1, "w2": 5, "w3": 3}} }, trusting(twoOfThree), all(steps...))
}

func cosignedBy(signers map[string]f.Time) func(*world) {
	return func(w *world) { w.witnessed.signers = signers }
}

func inCosigned(change func(*f.Cosigned)) func(*world) {
	return func(w *world) { w.witnessed.edit = change }
}

func witnesses() []recipe {
	twins := cosignedBy(map[string]f.Time{"w1": 0, "twin": 0})
	old := cosignedBy(map[string]f.Time{"w1": -day, "w2": -day - 5, "w3": 0})
	restored := before("action", func(w *world) { w.epoch = w.change(f.OpRestore, "", 0, "") })
	under := func(name string) func(*world) { return func(w *world) { w.witnessed.origin = name } }
	// The witnesses saw a log that commits to a revocation, and the head has a tree without it.
	hidden := before("state", func(w *world) {
		w.aside(func() { w.revokeFrom(w.key("alice").Key.ID(), 0); w.witnessed.state = w.tree().Hash() })
	})
	// The action is proved under a head that no witness saw, beside a witnessed one of a log that lacks it.
	elsewhere := func(w *world) {
		var fork []string
		w.before["claim"] = func() {
			w.aside(func() {
				for range 3 {
					w.log(f.KindRecord, f.Sum(fmt.Append(nil, w.size)))
				}
				w.commit()
				w.head("head#2", "journal")
				w.small = false
				fork, w.witnessed, w.small = w.lines("log", "head#2"), nil, true
			})
		}
		w.then(func() { w.packet = append(w.packet, fork...) })
	}
	return []recipe{
		{"witness-three", "", witnessed()},
		{"witness-two", "", witnessed(cosignedBy(map[string]f.Time{"w1": 0, "w3": -30}))},
		{"witness-one", attest.WitnessMissing, witnessed(cosignedBy(map[string]f.Time{"w2": 0}))},
		{"witness-none", attest.WitnessMissing, small(trusting(twoOfThree))},
		{"witness-v1-packet", attest.WitnessMissing, trusting(twoOfThree)},
		{"witness-with-no-policy", "", witnessed(func(w *world) { w.policy = "" })},
		{"witness-one-twice", attest.WitnessMissing, witnessed(inCosigned(func(c *f.Cosigned) { c.Cosignatures = []f.Cosignature{c.Cosignatures[0], c.Cosignatures[0]} }))},
		{"witness-one-key-two-names", attest.WitnessMissing, witnessed(twins, trusting("witness twin {twin=w1}\ngroup most 2 w1 twin w2\nquorum most"))},
		{"witness-one-key-two-groups", attest.WitnessMissing, witnessed(twins, trusting("witness twin {twin=w1}\ngroup a any w1\ngroup b any twin w2\ngroup both all a b\nquorum both"))},
		{"witness-one-key-listed-once", "", witnessed(twins, trusting("witness twin {twin=w1}\nquorum twin"))},
		{"witness-one-group-twice", attest.WitnessMissing, witnessed(trusting("group a any w1 w2\ngroup both all a a\nquorum both"))},
		{"witness-nested-groups", "", witnessed(trusting("group a any w1 w2 # either\r\n\r\n\tgroup both all a w3\r\nquorum both\r\n"))},
		{"witness-log-listed", "", witnessed(trusting("log {log=log}\n" + twoOfThree))},
		{"witness-log-not-listed", attest.WitnessMissing, witnessed(trusting("log {log=w3} https://log.example\n" + twoOfThree))},
		{"witness-signature-altered", attest.WitnessMissing, witnessed(inCosigned(func(c *f.Cosigned) { c.Cosignatures[0].Signature[20]++; c.Cosignatures[1].Signature[11]++ }))},
		{"witness-from-the-future", attest.WitnessMissing, witnessed(cosignedBy(map[string]f.Time{"w1": 0, "w2": hour + 61}))},
		{"witness-stale", attest.HeadStale, witnessed(old)},
		{"witness-stale-allowed", "", witnessed(old, func(w *world) { w.allowStale = true })},
		{"witness-one-of-three-stale", "", witnessed(cosignedBy(map[string]f.Time{"w1": -day, "w2": 0, "w3": 2}))},
		{"witness-revocation-hidden", attest.WitnessMissing, witnessed(hidden)},
		{"witness-of-another-log", attest.ProofMissing, witnessed(elsewhere)},
		{"witness-log-key-did-not-sign", attest.WitnessMissing, witnessed(inCosigned(func(c *f.Cosigned) { c.Signature[0]++ }))},
		{"witness-log-key-unpublished", attest.WitnessMissing, witnessed(func(w *world) { w.unlisted["log"] = true })},
		{"witness-log-key-revoked", attest.WitnessMissing, witnessed(before("state", func(w *world) { w.revoke(w.key("log").Key.ID()) }))},
		{"witness-log-key-of-another-role", attest.WitnessMissing, witnessed(edit("log", func(c *f.Certificate) { c.Role, c.NotAfter = f.RoleProbe, start+day }))},
		{"witness-log-key-for-another-origin", attest.WitnessMissing, witnessed(edit("log", func(c *f.Certificate) { c.Principal += "/2" }))},
		{"witness-log-key-expired", attest.WitnessMissing, witnessed(edit("log", func(c *f.Certificate) { c.NotAfter = start + 1 }))},
		{"witness-log-key-too-long", attest.WitnessMissing, witnessed(edit("log", func(c *f.Certificate) { c.NotAfter++ }))},
		{"witness-under-a-made-up-origin", attest.WitnessMissing, witnessed(under(origin + "/0123456789abcdef"))},
		{"witness-after-a-restore", "", witnessed(restored)},
		{"witness-after-a-restore-under-the-old-origin", attest.WitnessMissing, witnessed(restored, under(origin))},
	}
}

func TestAPolicyThatChecksNothingOrIsDamagedIsRefused(t *testing.T) {
	eachVerifier(t, func(t *testing.T, v verifier) {
		for _, rest := range []string{"", "quorum none", "group g 0 w1\nquorum g", "group g 2 w1\nquorum g", "quorum w1\nquorum w2", "witness w1 {w2=w2}\nquorum w1", "witness w4 {log=log}\nquorum w4"} {
			w, path := newWorld(), filepath.Join(t.TempDir(), "policy")
			trusting(rest)(w)
			write(t, path, w.policy)
			if stdout, exit := v(t, append(arguments(t, "witness-three"), "--witness-policy", path)...); exit != 2 {
				t.Errorf("%q: exit %d, %s", rest, exit, stdout)
			}
		}
	})
}

func TestTheWitnessesDateTheVerdict(t *testing.T) {
	eachVerifier(t, func(t *testing.T, v verifier) {
		for _, c := range storedCases(t) {
			if c.Name != "witness-three" {
				continue
			}
			// The clocks of w1 and w3 are 1 and 3 seconds ahead.
			report, _ := c.run(t, v)
			if want := `"witnessed":{"by":["w1","w2","w3"],"noLaterThan":"` + (c.At - hour + 3).String() + `"}`; !strings.Contains(report, want) {
				t.Errorf("%s lacks %s", report, want)
			}
			return
		}
		t.Error("there is no such case")
	})
}
