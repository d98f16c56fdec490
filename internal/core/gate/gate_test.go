package gate

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

func person(name string, groups ...string) *format.Certificate {
	return &format.Certificate{Role: format.RoleApprover, Principal: name, Key: format.Key{Public: []byte(name)}, Human: true, Owners: []string{"shop"}, Groups: groups}
}

// statement returns one that is taken as authentic, since this package checks no signature.
func statement[T any](name string, body *T, by *format.Certificate) *signed.Statement[T] {
	return &signed.Statement[T]{Envelope: attest.New([]byte(name)), Body: body, By: &signed.Certificate{Certificate: by}}
}

// A scene is a call that its decision admits, for a test to spoil in one way.
type scene struct {
	b               *format.Binding
	a               *format.Action
	d               *format.Decision
	actor, approver *format.Certificate
	now             format.Time
}

func newScene() *scene {
	return &scene{
		b: &format.Binding{
			Name: "refunds", Owner: "shop", Enforcement: format.Enforced, MaxDuration: 100, Qualified: []string{"cashier"},
			Gate:  format.Gate{Mode: format.ModeHuman, Threshold: 1, Standing: true},
			Match: format.Match{"amount": {Max: "100"}},
			Tools: map[string]format.Tool{"refund": {Profiles: []string{"clerk"}}},
		},
		a:        &format.Action{Tool: "refund", Work: "w", Fields: map[string]string{"amount": "50"}},
		d:        &format.Decision{Action: format.Sum([]byte("action")), Binding: format.Sum([]byte("binding")), Verdict: format.Admit, Work: "w", NotBefore: 1000, NotAfter: 1100},
		actor:    &format.Certificate{Principal: "agent", Profile: "clerk", Qualifications: []string{"cashier"}},
		approver: person("alice"),
		now:      1000,
	}
}

func (s *scene) stand() *format.Standing {
	s.d.Action, s.d.Standing = "", format.Standing{Actor: "agent", Profile: "clerk", Tool: "refund", Match: format.Match{"amount": {Max: "50"}}}
	return &s.d.Standing
}

func (s *scene) check() error {
	if err := Covers(s.b, s.actor, s.a); err != nil {
		return err
	}
	return Admits(statement("binding", s.b, nil), statement("decision", s.d, s.approver), statement("action", s.a, s.actor), s.now)
}

func TestWhatADecisionAdmits(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   attest.Reason
	}{
		"exact":                {func(*scene) {}, ""},
		"standing":             {func(s *scene) { s.stand() }, ""},
		"standing, every tool": {func(s *scene) { s.stand().Tool = "" }, ""},
		"its last second":      {func(s *scene) { s.now = 1099 }, ""},
		"every owner":          {func(s *scene) { s.approver.Owners = []string{EveryOwner} }, ""},
		"a named combination":  {func(s *scene) { s.b.Combination, s.d.Combination = []string{"x"}, []string{"x"} }, ""},
		"the escalation role under doctrine": {func(s *scene) {
			s.b.Gate.Mode, s.b.Gate.Escalation, s.approver.Groups = format.ModeDoctrine, "owners", []string{"owners"}
		}, ""},

		"off":                       {func(s *scene) { s.b.Enforcement = format.Off }, attest.BindingOff},
		"another tool":              {func(s *scene) { s.a.Tool = "pay" }, attest.ToolNotBound},
		"another profile":           {func(s *scene) { s.actor.Profile = "guest" }, attest.ProfileNotAllowed},
		"unqualified":               {func(s *scene) { s.actor.Qualifications = nil }, attest.NotQualified},
		"outside the subject":       {func(s *scene) { s.a.Fields["amount"] = "100.01" }, attest.OutsideMatch},
		"no field":                  {func(s *scene) { s.a.Fields = nil }, attest.OutsideMatch},
		"another binding":           {func(s *scene) { s.d.Binding = format.Sum(nil) }, attest.DecisionOldBinding},
		"another owner":             {func(s *scene) { s.approver.Owners = []string{"legal"} }, attest.ApproverNotEligible},
		"another role":              {func(s *scene) { s.approver.Role = format.RoleActor }, attest.ApproverNotEligible},
		"in no group":               {func(s *scene) { s.b.Gate.Groups = []string{"finance"} }, attest.ApproverNotEligible},
		"a person under doctrine":   {func(s *scene) { s.b.Gate.Mode = format.ModeDoctrine }, attest.ApproverNotEligible},
		"the actor":                 {func(s *scene) { s.approver.Principal = "agent" }, attest.SelfApproval},
		"whom it acts for":          {func(s *scene) { s.actor.ActsFor = []string{"alice"} }, attest.SelfApproval},
		"automated":                 {func(s *scene) { s.approver.Human = false }, attest.HumanRequired},
		"too long":                  {func(s *scene) { s.d.NotAfter++ }, attest.DecisionTooLong},
		"early":                     {func(s *scene) { s.now = 900 }, attest.DecisionExpired},
		"late":                      {func(s *scene) { s.now = 1100 }, attest.DecisionExpired},
		"an unnamed combination":    {func(s *scene) { s.b.Combination = []string{"x"} }, attest.CombinationUnnamed},
		"a hold":                    {func(s *scene) { s.d.Verdict = format.Hold }, attest.ActionRefused},
		"another action":            {func(s *scene) { s.d.Action = format.Sum(nil) }, attest.DecisionMismatch},
		"other work":                {func(s *scene) { s.a.Work = "x" }, attest.DecisionMismatch},
		"standing, not taken":       {func(s *scene) { s.stand(); s.b.Gate.Standing = false }, attest.DecisionMismatch},
		"standing, another actor":   {func(s *scene) { s.stand().Actor = "x" }, attest.DecisionMismatch},
		"standing, another profile": {func(s *scene) { s.stand().Profile = "x" }, attest.DecisionMismatch},
		"standing, another tool":    {func(s *scene) { s.stand().Tool = "x" }, attest.DecisionMismatch},
		"standing, outside it":      {func(s *scene) { s.stand(); s.a.Fields["amount"] = "51" }, attest.DecisionMismatch},
	} {
		s := newScene()
		if c.change(s); attest.ReasonOf(s.check()) != c.want {
			t.Errorf("%s: got %v, want %q", name, s.check(), c.want)
		}
	}
}

func TestQuorum(t *testing.T) {
	robot, alias, second := person("robot"), person("alias"), person("alice")
	robot.Human, alias.Key, second.Key.Public = false, person("alice").Key, []byte("second")
	two := func(b *format.Binding) { b.Gate.Threshold = 2 }
	for name, c := range map[string]struct {
		change    func(*format.Binding)
		approvers []*format.Certificate
		want      attest.Reason
	}{
		"nobody":                  {func(*format.Binding) {}, nil, attest.ApprovalMissing},
		"two people":              {two, []*format.Certificate{person("alice"), person("bob")}, ""},
		"one person's two keys":   {two, []*format.Certificate{person("alice"), second}, attest.ApprovalMissing},
		"one key's two names":     {two, []*format.Certificate{person("alice"), alias}, attest.ApprovalMissing},
		"doctrine":                {two, []*format.Certificate{robot}, ""},
		"doctrine, human gate":    {func(b *format.Binding) { b.Gate.Mode = format.ModeHuman }, []*format.Certificate{robot}, attest.HumanRequired},
		"doctrine, protected":     {func(b *format.Binding) { b.Tools = map[string]format.Tool{"t": {Protected: true}} }, []*format.Certificate{robot}, attest.HumanRequired},
		"doctrine, break-glass":   {func(b *format.Binding) { b.BreakGlass = true }, []*format.Certificate{robot}, attest.HumanRequired},
		"doctrine, three tags":    {func(b *format.Binding) { b.Combination = []string{"x"} }, []*format.Certificate{robot}, attest.HumanRequired},
		"doctrine takes no place": {func(b *format.Binding) { two(b); b.BreakGlass = true }, []*format.Certificate{robot, person("alice")}, attest.ApprovalMissing},
	} {
		b := &format.Binding{Gate: format.Gate{Mode: format.ModeDoctrineThenHuman, Threshold: 1}}
		c.change(b)
		if err := Quorum(b, "t", c.approvers); attest.ReasonOf(err) != c.want {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// seatable tries every way to give each group a different person.
func seatable(groups []string, people []*format.Certificate) bool {
	for i, p := range people {
		if len(groups) > 0 && slices.Contains(p.Groups, groups[0]) && seatable(groups[1:], slices.Concat(people[:i], people[i+1:])) {
			return true
		}
	}
	return len(groups) == 0
}

func TestGroupsAreSeatedWheneverTheyCanBe(t *testing.T) {
	groups := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		b := &format.Binding{Gate: format.Gate{Mode: format.ModeHuman, Threshold: 1, Groups: groups.Draw(t, "seats")}}
		var people []*format.Certificate
		for i, in := range rapid.SliceOfN(groups, 1, 5).Draw(t, "people") {
			people = append(people, person(strings.Repeat("p", i+1), in...))
		}
		if err := Quorum(b, "t", people); (err == nil) != seatable(b.Gate.Groups, people) {
			t.Fatalf("Quorum gave %v", err)
		}
	})
}

func TestEvidenceIsAboutTheFieldAndFromAnotherSigner(t *testing.T) {
	b := &format.Binding{Evidence: []format.Requirement{{Name: "tests", Field: "commit", PredicateType: "test", Signer: "principal:ci"}}}
	good := format.Evidence{Subject: "abc", PredicateType: "test", Signer: "principal:ci"}
	for name, c := range map[string]struct {
		actor  string
		fields map[string]string
		at     format.Evidence
	}{
		"met":             {"agent", map[string]string{"commit": "abc"}, good},
		"another subject": {"agent", map[string]string{"commit": "abd"}, good},
		"the actor's own": {"ci", map[string]string{"commit": "abc"}, good},
		"no field":        {"agent", nil, format.Evidence{PredicateType: "test", Signer: "principal:ci"}},
		"another type":    {"agent", map[string]string{"commit": "abc"}, format.Evidence{Subject: "abc", PredicateType: "lint", Signer: "principal:ci"}},
		"another signer":  {"agent", map[string]string{"commit": "abc"}, format.Evidence{Subject: "abc", PredicateType: "test", Signer: "principal:x"}},
	} {
		chosen, err := Evidence(b, &format.Certificate{Principal: c.actor}, &format.Action{Fields: c.fields}, []format.Evidence{c.at})
		if met := name == "met"; slices.Contains(chosen, good) != met || (attest.ReasonOf(err) == attest.EvidenceMissing) == met {
			t.Errorf("%s: got %v, %v", name, chosen, err)
		}
	}
}

func TestEffectKeysKeepTheirPartsApart(t *testing.T) {
	tool, seen := format.Tool{EffectKey: []string{"x", "y"}}, map[attest.ID]bool{"": true}
	for _, parts := range [][3]string{{"t", "ab", "c"}, {"t", "a", "bc"}, {"t", "c", "ab"}, {"u", "ab", "c"}, {"t", `ab","c`, ""}} {
		key, err := EffectKey(tool, &format.Action{Tool: parts[0], Fields: map[string]string{"x": parts[1], "y": parts[2]}})
		if err != nil || seen[key] {
			t.Errorf("%q gave %q, %v", parts, key, err)
		}
		seen[key] = true
	}
	if _, err := EffectKey(tool, &format.Action{Fields: map[string]string{"x": "a"}}); attest.ReasonOf(err) != attest.EffectKeyMismatch {
		t.Errorf("with a field missing, got %v", err)
	}
}

func TestFieldsMustBeThoseOfTheArguments(t *testing.T) {
	tool := format.Tool{Fields: map[string]format.Field{"to": {From: "/to"}}}
	for arguments, want := range map[string]attest.Reason{`{"to":"a"}`: "", `{"to":"b"}`: attest.ArgumentsMismatch, `{"to": "a"}`: attest.ArgumentsMismatch} {
		opening := format.Commit([]byte(arguments))
		a := &format.Action{Arguments: opening.Commitment(), Fields: map[string]string{"to": "a"}}
		if err := CheckArguments(tool, a, opening); attest.ReasonOf(err) != want {
			t.Errorf("%s: got %v, want %q", arguments, err, want)
		}
		if CheckArguments(tool, a, format.Commit([]byte(arguments))) == nil {
			t.Errorf("%s opened under another salt", arguments)
		}
	}
}
