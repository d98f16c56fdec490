package conformance

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var (
	firstSeed = flag.Int("seed", 0, "the number of the first mutation")
	mutations = flag.Int("mutations", 2*batch, "how many to compare the verifiers on")
)

// A mutator damages packets, the same way for the same seed.
type mutator struct{ *rand.Rand }

func pick[T any](m mutator, from ...T) T { return from[m.IntN(len(from))] }

// mutant returns a valid case with one thing changed. Half of the changes are
// made before signing or hashing, so that they get past the signatures and
// reach the rules.
func mutant(seed int, bases []recipe) (w *world, what string) {
	m := mutator{rand.New(rand.NewPCG(uint64(seed), 0))}
	base := pick(m, bases...)
	w = newWorld()
	base.apply(w)
	if m.IntN(2) == 0 {
		name := pick(m, "agent", "alice", "gateway", "probe", "journal", "binding", "binding", "binding", "action", "decision:alice", "decision:bob",
			"grant", "claim", "request", "observation", "manifest", "receipt", "head", "root#2", "entry:alice", "entry:binding", "entry:revoke")
		if w.small && m.IntN(3) == 0 {
			name = pick(m, "head", "log", "cosigned", "entry:root", "entry:journal", "entry:log", "entry:binding")
		}
		w.rewrite[name] = m.value
		return w.build(), base.name + ": " + name + ", before signing"
	}
	w.build()
	i := m.IntN(len(w.packet))
	if w.small && m.IntN(3) == 0 {
		i = slices.Index(w.packet, w.excerpt())
	}
	switch line := w.packet[i]; m.IntN(5) {
	case 0:
		w.packet[i] = ""
	case 1:
		w.packet[i] = string(m.value([]byte(line)))
	case 2:
		w.packet[i] = line[:m.IntN(len(line))]
	default:
		at := m.IntN(len(line))
		w.packet[i] = line[:at] + pick(m, "", "A", "0", "9", "-", "_", "=", " ", "\n", "\"", "\\", "\\n", "\\ud800", "\xff", "é", "{", "}", ",") + line[at+m.IntN(2):]
	}
	return w, fmt.Sprintf("%s: line %d, after signing", base.name, i+1)
}

// value changes one place in a JSON object, and keeps its form canonical.
func (m mutator) value(data []byte) []byte {
	var doc map[string]any
	if json.Unmarshal(data, &doc) != nil {
		return data
	}
	var values []any
	var edits []func(func(any) any)
	var walk func(v any, set func(any))
	walk = func(v any, set func(any)) {
		values = append(values, v)
		edits = append(edits, func(change func(any) any) { set(change(v)) })
		switch v := v.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				walk(v[name], func(with any) {
					if v[name] = with; with == removed {
						delete(v, name)
					}
				})
			}
		case []any:
			for i := range v {
				walk(v[i], func(with any) { v[i] = with })
			}
		}
	}
	walk(doc, func(any) {})
	pick(m, edits...)(func(v any) any { return m.change(v, values) })
	changed := jsontext.Value(get(json.Marshal(doc)))
	return get(&changed, changed.Canonicalize()).Clone()
}

const removed = "(removed)"

func (m mutator) change(v any, others []any) any {
	if m.IntN(4) == 0 {
		return pick[any](m, removed, removed, removed, nil, "", 0, true, false, []any{}, map[string]any{})
	}
	switch v := v.(type) {
	case float64:
		return pick(m, v+1, v-1, 0, -1, 0.5, 1<<53-1, 1<<53, 1e21)
	case []any:
		return pick(m, v[min(1, len(v)):], append(slices.Clone(v), v...), append(slices.Clone(v), "*"))
	case map[string]any:
		added := maps.Clone(v)
		added[pick(m, "ext", "human", "standing", "protected", "maxEffects", "maxDuration", "groups", "actsFor", "operator", "presence",
			"waived", "epoch", "breakGlass", "cutoff", "target", "literal", "__proto__", "a b", "é")] = pick[any](m, true, 1, "touch", other, []any{"alice"}, map[string]any{"a": 1})
		return added
	case string:
		var t format.Time
		if t.UnmarshalText([]byte(v)) == nil {
			return t + pick[format.Time](m, -day, -301, -61, -60, -21, -10, -1, 1, 10, 60, 61, 71, 300, day)
		}
		if like, ok := pick(m, others...).(string); ok && m.IntN(2) == 0 {
			return like
		}
		return pick(m, v+"x", v+"\n", strings.ToUpper(v), v[:len(v)/2], string(other), "*", "**", "alice", "agent", "gateway", "probe", "-0", "500.0",
			format.Shadow, format.Off, format.Refuse, format.ModeDoctrine, format.Rejected, format.Unresolved, format.Network, format.OpRevoke, format.OpRoot, format.SchemeSSH)
	}
	return v != true
}

// batch is how many packets one run of a verifier gets.
const batch = 250

func TestAllAgreeOnMutations(t *testing.T) {
	if testenv.Race {
		t.Skip("it compares with other programs, about which the race detector has nothing to say")
	}
	// One run of a command takes one pin and one time, and has no other options here.
	plain, policy := newWorld().build(), newWorld()
	trusting(twoOfThree)(policy)
	var smallBases []recipe
	bases := slices.DeleteFunc(recipes(), func(r recipe) bool {
		w := newWorld()
		r.apply(w)
		w.build()
		if w.small && r.reason == "" && w.state == "" && !w.allowStale {
			smallBases = append(smallBases, r)
		}
		return w.small || r.reason != "" || len(w.packet) < 10 || w.pin != plain.pin || w.at > start+day || w.state+w.artifact != "" ||
			r.name == "unresolved-then-superseded" || r.name == "pretty-printed" // damaged, that may hold no line at all, and then there is no report
	})
	for first := *firstSeed; first < *firstSeed+*mutations; first += batch {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			t.Parallel()
			dir, args, what := t.TempDir(), []string{"--root", string(plain.pin), "--at", plain.at.String(), "--json"}, []string{}
			bases := bases
			if first/batch%2 == 1 { // every other batch is of small packets, under a witness policy
				bases, args = smallBases, append(args, "--witness-policy", filepath.Join(dir, "policy"))
				write(t, args[len(args)-1], policy.policy)
			}
			for i := range batch {
				w, about := mutant(first+i, bases)
				args, what = append(args, filepath.Join(dir, fmt.Sprint(i))), append(what, fmt.Sprintf("-seed %d (%s)", first+i, about))
				write(t, args[len(args)-1], strings.Join(slices.Concat(w.packet, w.journal), "\n"))
			}
			want, reasons := reports(t, goVerifier, args, batch)
			if len(reasons) < 15 || reasons[string(attest.StatementMalformed)] == 0 {
				t.Errorf("the mutations reached too few rules: %v", reasons)
			}
			eachIndependent(t, func(t *testing.T, v verifier) {
				got, _ := reports(t, v, args, batch)
				for i := range batch {
					if got[i] != want[i] {
						t.Fatalf("%s:\n got %s\nwant %s", what[i], got[i], want[i])
					}
				}
			})
		})
	}
}
