package authority

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy/platform"
)

// A Token is what an issuer has signed about a job.
type Token struct {
	ID        attest.ID
	Issuer    string
	Audiences []string
	Claims    map[string]string
}

// An Applicant is a job that has shown a true token, and that it holds a key.
type Applicant struct {
	Token
	Key       format.Key
	Principal string // if it asks for one
	Life      int64  // in seconds, if it asks for less than its rule gives
}

// Issuers returns those that the rules in force name, if the pin is of our root.
func (a *Authority) Issuers(ctx context.Context, pin attest.ID) ([]string, error) {
	return read(ctx, a.Local(), func(t *tx) (issuers []string, _ error) {
		for _, rule := range t.Rules(t.Roots, t.Index) {
			issuers = append(issuers, rule.Body.Workload.Issuer)
		}
		return issuers, t.CheckPin(pin)
	})
}

// CertifyJob returns a job's certificate. A job that asks again with the same
// key gets the same one. Only a job that meets a rule takes the ledger's lock.
func (a *Authority) CertifyJob(ctx context.Context, job *Applicant) (*signed.Certificate, error) {
	return answer(ctx, a.Local().lightly(), func(t *tx) (*signed.Certificate, error) {
		rule, err := job.rule(t.Rules(t.Roots, t.Index))
		if err != nil {
			return nil, err
		}
		terms := rule.Body.Workload
		claims := platform.Public(job.Claims, terms.Claims)
		if t.RoleOf(job.Key.ID()) != "" {
			held, err := t.Current(t.Roots, t.Index, job.Key.ID(), t.Now())
			if err != nil || !held.IsJob() || held.Principal != terms.Principal || !maps.Equal(held.Job.Claims, claims) {
				return nil, attest.KeyReused.Errorf("this key has had another certificate, and each job needs a key of its own: set COUNTERSIGN_HOME to a new folder")
			}
			return held, nil
		}
		attestor, err := t.key(format.RoleAttestor, nil)
		if err != nil {
			return nil, err
		}
		life := time.Duration(min(cmp.Or(job.Life, terms.Life), terms.Life)) * time.Second
		e, err := signed.CertifyJob(rule, attestor, t.Roots.Newest(), job.Key, claims, job.ID, t.dated(), t.dated().Add(life))
		if err != nil {
			return nil, err
		}
		entry, err := t.entry(e)
		if err != nil {
			return nil, err
		}
		return entry.Certificate, t.enter(entry)
	})
}

// rule returns the first rule that a job meets. A refusal names the job's own
// claims, and never what a rule wants: anyone can get a token from a public issuer.
func (job *Applicant) rule(all []*signed.Binding) (*signed.Binding, error) {
	var met []*signed.Binding
	var nearest []string
	for _, rule := range all {
		terms := rule.Body.Workload
		if terms.Issuer != job.Issuer || job.Principal != "" && job.Principal != terms.Principal {
			continue
		}
		if unmet := job.unmet(terms); len(unmet) == 0 {
			met = append(met, rule)
		} else if nearest == nil || len(unmet) < len(nearest) {
			nearest = unmet
		}
	}
	switch {
	case met == nil && nearest == nil:
		return nil, attest.Forbidden.Errorf("no rule in force certifies a job of this issuer as %.80q: see `workloads` in the policy", cmp.Or(job.Principal, "anyone"))
	case met == nil:
		return nil, attest.Forbidden.Errorf("the token meets no rule in force: the nearest does not allow %s", strings.Join(nearest, ", or "))
	}
	terms := met[0].Body.Workload
	if slices.ContainsFunc(met, func(other *signed.Binding) bool { return other.Body.Workload.Principal != terms.Principal }) {
		return nil, attest.BadInput.Errorf("the token meets the rules of several principals: say which with --as")
	}
	// A policy's checks cannot tell a platform by a private issuer's URL. Its tokens can.
	if p := platform.OfClaims(job.Claims); len(p.Faults(terms.Claims)) > 0 {
		return nil, attest.Forbidden.Errorf("the token is one of %s, and its rule %s: list the rule's claims under `%[1]s`", p.Key, p.Faults(terms.Claims)[0].What)
	}
	return met[0], nil
}

// unmet words each part of the token that a rule does not allow.
func (job *Applicant) unmet(terms format.Workload) (parts []string) {
	audience := terms.Audience
	if terms.KeyBound {
		audience = platform.BoundAudience(audience, job.Key.ID())
	}
	if !slices.Contains(job.Audiences, audience) {
		parts = append(parts, fmt.Sprintf("the audience %.200q with this key", strings.Join(job.Audiences, " ")))
	}
	for _, name := range slices.Sorted(maps.Keys(terms.Claims)) {
		if value, ok := job.Claims[name]; !ok {
			parts = append(parts, "a token with no "+name)
		} else if !match.Holds(terms.Claims[name], value) {
			parts = append(parts, fmt.Sprintf("the %s %.200q", name, value))
		}
	}
	return parts
}
