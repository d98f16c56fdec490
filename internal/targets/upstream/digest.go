package upstream

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// salted hides a text's plain digest behind a salt. With no salt it stays as it is.
func salted(salt, digest string) string {
	if salt == "" {
		return digest
	}
	return string(format.Sum([]byte(salt + " " + digest)))
}

// saltFor returns a new salt, or none if a binding from before salts compares a
// digest with a fixed value or with that of another action.
func saltFor(p *targets.Proposal) string {
	matched := func(name string) bool { _, ok := p.Match[name]; return ok }
	if gate.KeyedOnDigest(p.Definition) || slices.ContainsFunc(gate.DigestFields(p.Definition), matched) {
		return ""
	}
	return rand.Text()
}

// saltOf returns the salt among an action's arguments, if there is one.
func saltOf(arguments []byte) string {
	fields, _ := format.DeriveFields(map[string]format.Field{"salt": {From: "/" + gate.SaltArgument, Optional: true}}, arguments)
	return fields["salt"]
}

// complete returns arguments as the actor commits to them, with their digests
// and the salt, and as the server gets them, without.
func (s *Spec) complete(arguments []byte, salt string) (committed, sent []byte, err error) {
	if err := s.checkShape(arguments); err != nil || len(s.Digests) == 0 {
		return arguments, arguments, err
	}
	var given map[string]any
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, nil, err
	}
	delete(given, gate.SaltArgument)
	bare := maps.Clone(given)
	for _, name := range s.Digests {
		text, ok := given[name].(string)
		if !ok {
			return nil, nil, attest.BadInput.Errorf("the argument %s must be text", name)
		}
		given[gate.DigestField(name)] = salted(salt, string(format.Sum([]byte(text))))
		delete(bare, gate.DigestField(name))
	}
	if salt != "" {
		given[gate.SaltArgument] = salt
	}
	if committed, err = targets.Encode(given); err == nil {
		sent, err = targets.Encode(bare)
	}
	return committed, sent, err
}

// unsalt returns a query with the plain digests, which are those that a server
// knows, and a function that salts what is then read. The arguments need no
// other proof than that they give the action's digests.
func (s *Spec) unsalt(q *probe.Query) (*probe.Query, func(*probe.Reading), error) {
	var given map[string]any
	if len(s.Digests) > 0 && json.Unmarshal(q.Arguments, &given) != nil {
		return nil, nil, attest.Unavailable.Errorf("the probe needs the action's arguments, for the salt of its digests")
	}
	salt, _ := given[gate.SaltArgument].(string)
	plain := *q
	plain.Fields = maps.Clone(q.Fields)
	digests := map[string]string{} // the plain one, by the salted one
	for _, name := range s.Digests {
		field := gate.DigestField(name)
		text, _ := given[name].(string)
		plain.Fields[field] = string(format.Sum([]byte(text)))
		if salted(salt, plain.Fields[field]) != q.Fields[field] {
			return nil, nil, attest.ArgumentsMismatch.Errorf("the arguments that the probe was given are not those of %s", field)
		}
		digests[q.Fields[field]] = plain.Fields[field]
	}
	return &plain, func(r *probe.Reading) {
		hides := func(value string) bool { return digests[value] != "" }
		for name, value := range r.Fields {
			// Another text than the expected one is as private as that.
			if hides(q.Fields[name]) || slices.ContainsFunc(q.Compared[name], hides) {
				r.Fields[name] = salted(salt, value)
			}
		}
		// A version is often a digest of the content, by one hash or another.
		if len(r.Version) >= 32 || r.Version != "" && s.Read.Version == "text" {
			r.Version = salted(salt, r.Version)
		}
	}, nil
}

// needs is [targets.Kind.Needs]: the texts whose digests are fields.
func needs(tool format.Tool) (pointers []string) {
	if s := SpecOf(tool); s != nil {
		for _, name := range s.Digests {
			pointers = append(pointers, string(jsontext.Pointer("").AppendToken(name)))
		}
	}
	return pointers
}
