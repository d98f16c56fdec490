// Package gate holds the rules by which a binding admits an action: what it
// reaches, whose decisions count, and how many are enough.
package gate

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Offers checks that a binding lets this actor use this tool at all.
func Offers(b *format.Binding, actor *format.Certificate, tool string) error {
	t, bound := b.Tools[tool]
	switch {
	case b.Enforcement == format.Off:
		return attest.BindingOff.Errorf("binding %s is off, and admits nothing", b.Name)
	case !bound:
		return attest.ToolNotBound.Errorf("binding %s does not admit the tool %s", b.Name, tool)
	case !slices.Contains(t.Profiles, actor.Profile):
		return attest.ProfileNotAllowed.Errorf("%s has the profile %q, which may not use %s", actor.Principal, actor.Profile, tool)
	}
	for _, q := range b.Qualified {
		if !slices.Contains(actor.Qualifications, q) {
			return attest.NotQualified.Errorf("binding %s needs an actor whose certificate has the qualification %s", b.Name, q)
		}
	}
	return nil
}

// Covers checks that an action is within a binding's tools and match.
func Covers(b *format.Binding, actor *format.Certificate, a *format.Action) error {
	if err := Offers(b, actor, a.Tool); err != nil {
		return err
	}
	return Within(b, b.Match, a.Fields)
}

// Within checks fields against m, which is b's match or a part of it.
func Within(b *format.Binding, m format.Match, fields map[string]string) error {
	if err := match.Check(m, fields); err != nil {
		return attest.OutsideMatch.Errorf("outside the policy: under binding %s, %v", b.Name, err)
	}
	return nil
}

// Allows reports whether b's rules on these fields hold, whatever it says of others.
func Allows(b *format.Binding, fields map[string]string) bool {
	m := maps.Clone(b.Match)
	maps.DeleteFunc(m, func(name string, _ format.Rule) bool { return fields[name] == "" })
	return Within(b, m, fields) == nil
}

// Confined is what a new action must pass besides [Within]: see [match.Confined].
func Confined(b *format.Binding, m format.Match, fields map[string]string) error {
	if err := match.Confined(m, fields); err != nil {
		return attest.OutsideMatch.Errorf("outside the policy: under binding %s, %v", b.Name, err)
	}
	return nil
}

// TakesGrant reports whether a call takes a grant and leaves a packet. Any
// other is only checked and counted. So is a tool that the agent's own host
// runs, whatever its class, since no gateway could give an account of it.
func TakesGrant(b *format.Binding, tool string) bool {
	return b.Packets || format.Consequential(b.Tools[tool].Class) && b.Tools[tool].Gateway != ""
}

// Evidence returns, from what is at hand, an attestation for each of a
// binding's requirements.
func Evidence(b *format.Binding, actor *format.Certificate, a *format.Action, at []format.Evidence) ([]format.Evidence, error) {
	var chosen []format.Evidence
	for _, r := range b.Evidence {
		subject, ok := a.Fields[r.Field]
		several := OfEachFile(b.Tools[a.Tool], r)
		if several {
			subject, ok = SetSubject(a), true
		}
		fitting := slices.DeleteFunc(slices.Clone(at), func(e format.Evidence) bool {
			return !ok || e.Subject != subject || e.PredicateType != r.PredicateType || e.Signer != r.Signer ||
				e.Signer == format.PrincipalSigner(actor.Principal)
		})
		if len(fitting) == 0 {
			if several {
				subject = "each file"
			}
			return nil, attest.EvidenceMissing.Errorf("the evidence %s is missing: a %s attestation about %s, signed by %s%s",
				r.Name, r.PredicateType, describeSubject(r.Field, subject), r.Signer, ownEvidence(r, actor))
		}
		if !several {
			fitting = fitting[:1]
		}
		for _, e := range fitting {
			if !slices.Contains(chosen, e) {
				chosen = append(chosen, e)
			}
		}
	}
	return chosen, nil
}

func describeSubject(field, value string) string {
	if value == "" {
		return fmt.Sprintf("the field %s, which the action lacks", field)
	}
	return value
}

func ownEvidence(r format.Requirement, actor *format.Certificate) string {
	if r.Signer == format.PrincipalSigner(actor.Principal) {
		return ", who must not be the actor"
	}
	return ""
}

// CheckCommitment checks that arguments are what an action committed to.
func CheckCommitment(a *format.Action, arguments format.Opening) error {
	if !arguments.Opens(a.Arguments) {
		return attest.ArgumentsMismatch.Errorf("the arguments are not the ones that the action commits to")
	}
	return nil
}

// CheckArguments also checks that the action's fields are the ones that they give.
func CheckArguments(t format.Tool, a *format.Action, arguments format.Opening) error {
	if err := CheckCommitment(a, arguments); err != nil {
		return err
	}
	canonical, err := format.CanonicalArguments(arguments.Data)
	if err != nil {
		return err
	}
	fields, err := format.DeriveFields(t.Fields, canonical)
	if err != nil || !bytes.Equal(canonical, arguments.Data) || !maps.Equal(fields, a.Fields) {
		return attest.ArgumentsMismatch.Errorf("the action's fields are not the ones that its arguments give")
	}
	if _, err := Files(t, a); err != nil {
		return err
	}
	return checkSalt(t, canonical)
}
