package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy/platform"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A workload is a rule by which a job's token is traded for an actor's certificate.
type workload struct {
	entry
	Version        string   `key:"version,required,name" doc:"Changes with every material change."`
	Principal      string   `key:"principal,required,name" doc:"The actor that a job becomes."`
	Profile        string   `key:"profile"`
	ActsFor        []string `key:"acts_for" doc:"Those who cannot approve what it proposes."`
	Qualifications []string `key:"qualifications"`
	Life           string   `key:"life" doc:"The longest that a job's certificate lasts: 6h for GitHub, and otherwise 1h."`
	Issuer         string   `key:"issuer" doc:"By default, that of github.com or gitlab.com."`
	Audience       string   `key:"audience" doc:"What the token is for, such as the authority's URL."`
	BindsKey       *bool    `key:"binds_key" doc:"The token's audience must name the job's key. It must for GitHub."`

	GitHub     map[string]*claim `key:"github" doc:"The claims of a GitHub Actions job."`
	GitLab     map[string]*claim `key:"gitlab" doc:"The claims of a GitLab job."`
	Kubernetes map[string]*claim `key:"kubernetes" doc:"The claims of a service account, under kubernetes.io."`
	Claims     map[string]*claim `key:"claims" doc:"The claims of any other issuer."`
	StableIDs  []string          `key:"stable_ids" doc:"Those of claims that the issuer never gives to anyone else."`
}

type claim struct {
	Pattern string   `key:"pattern,scalar" doc:"| separates alternatives, * stays within a / segment, ** crosses them."`
	Equals  []string `key:"equals,list,nonempty" doc:"One of these, with no wildcards."`
}

// longestJob is the most that a rule's life can be.
const longestJob = 5 * 24 * time.Hour

var mailAddress = regexp.MustCompile(`(^|\|)[^@/\s]+@[^@/\s]+\.[A-Za-z]+($|\|)`)

func (c *compiler) compileWorkloads() {
	byID(c, "workload", c.Workloads)
	compiled := map[*workload]*format.Workload{}
	for i, w := range c.Workloads {
		terms := c.compileWorkload(w)
		if terms == nil {
			continue
		}
		for _, earlier := range c.Workloads[:i] {
			if other := compiled[earlier]; other != nil {
				c.checkApart(w, terms, earlier.ID, other)
			}
		}
		rule := format.NewRule(w.ID, *terms)
		rule.Version, rule.Policy = w.Version, c.Digest
		compiled[w], c.rules = terms, append(c.rules, rule)
	}
}

// compileWorkload returns nil if it is not clear whose tokens a rule is about.
func (c *compiler) compileWorkload(w *workload) *format.Workload {
	given := map[*platform.Platform]map[string]*claim{platform.GitHub: w.GitHub, platform.GitLab: w.GitLab, platform.Kubernetes: w.Kubernetes, platform.Other: w.Claims}
	maps.DeleteFunc(given, func(_ *platform.Platform, claims map[string]*claim) bool { return claims == nil })
	if len(given) != 1 {
		c.fail(w.at(), codeWorkload, "the workload %s must say once which claims a token needs", w.ID).fix("Give it one of github, gitlab, kubernetes and claims.")
		return nil
	}
	p := slices.Collect(maps.Keys(given))[0]
	terms := &format.Workload{
		ActsFor: union(w.ActsFor), Audience: w.Audience, Claims: c.compileClaims(w, p, given[p]), Issuer: cmp.Or(w.Issuer, p.Issuer),
		KeyBound: p.KeyBound || w.BindsKey != nil && *w.BindsKey, Life: format.Seconds(p.Life),
		Principal: w.Principal, Profile: cmp.Or(w.Profile, format.Default), Qualifications: union(w.Qualifications),
	}
	if terms.KeyBound {
		terms.Audience = cmp.Or(w.Audience, platform.DefaultAudience)
	}
	if w.Life != "" {
		terms.Life = seconds(w.Life)
	}
	c.checkToken(w, p, terms)
	c.checkPins(w, p, terms.Claims)
	c.checkActor(w, terms)
	return terms
}

func (c *compiler) compileClaims(w *workload, p *platform.Platform, claims map[string]*claim) format.Match {
	m := format.Match{}
	for name, given := range claims {
		r := format.Rule{Equals: union(given.Equals), Pattern: given.Pattern}
		if len(r.Equals) == 0 && !strings.Contains(r.Pattern, "*") {
			r = format.Rule{Equals: union(literals(r))}
		}
		if strings.Contains(strings.ToLower(name), "email") || slices.ContainsFunc(append(r.Equals, r.Pattern), mailAddress.MatchString) {
			c.fail(w.at(p.Key, name), codeWorkload, "matching %s would put an e-mail address in every packet", name).fix("Match an id instead.")
		}
		m[p.Prefix+strings.TrimPrefix(name, p.Prefix)] = r
	}
	return m
}

// checkToken checks who issues a rule's tokens, and for whom.
func (c *compiler) checkToken(w *workload, p *platform.Platform, terms *format.Workload) {
	switch really := platform.OfIssuer(terms.Issuer); {
	case wire.CheckURL(terms.Issuer) != nil:
		c.fail(w.at("issuer"), codeWorkload, "the workload %s needs an issuer that is an https URL", w.ID).fix("Copy the claim iss of one of its tokens.")
	case really != platform.Other && really != p:
		c.fail(w.at(p.Key), codeWorkload, "%s issues the tokens of %s", terms.Issuer, really.Key).fix("List the claims under %s.", really.Key)
	}
	if terms.Audience == "" {
		c.fail(w.at("audience"), codeWorkload, "the workload %s has no audience, so a token that was meant for anyone else would meet it", w.ID).
			fix("Set audience to the authority's URL, and have the job's token made for that.")
	}
	if w.BindsKey != nil && (p.KeyBound && !*w.BindsKey || p == platform.GitLab && *w.BindsKey) {
		c.fail(w.at("binds_key"), codeWorkload, "binds_key cannot be %t for %s", *w.BindsKey, p.Key).fix("Remove it.")
	}
}

// checkPins fails a rule that another repository or a fork could meet.
func (c *compiler) checkPins(w *workload, p *platform.Platform, m format.Match) {
	for _, f := range p.Faults(m) {
		c.fail(w.at(p.Key, strings.TrimPrefix(f.Claim, p.Prefix)), codeWorkload, "the workload %s %s", w.ID, f.What).fix("%s", f.Fix)
	}
	for _, name := range w.StableIDs {
		if len(m[name].Equals) == 0 || name == "iss" || name == "aud" {
			c.fail(w.at("stable_ids", name), codeWorkload, "the workload %s does not pin %.60q to an id of its own", w.ID, name).fix("Name a claim that tells this workload from all others, and give it its exact value.")
		}
	}
	switch {
	case p == platform.Other && len(w.StableIDs) == 0:
		c.fail(w.at(p.Key), codeWorkload, "the workload %s pins no stable id", w.ID).fix("Under stable_ids, name the claims that its issuer never gives to anyone else.")
	case p == platform.Other:
		c.add(Note, w.at(p.Key), codeWorkload, "whether %s is stable, and whether a fork can meet %s, is not known for this issuer", join(w.StableIDs), w.ID)
	case p.Places != nil && len(intersect(p.Places, sortedKeys(m))) == 0:
		c.add(Note, w.at(p.Key), codeWorkload, "whoever can push any branch can meet %s", w.ID).fix("Match one of: %s.", join(p.Places))
	}
}

// checkActor checks the certificate that a rule yields.
func (c *compiler) checkActor(w *workload, terms *format.Workload) {
	if terms.Life < format.Seconds(time.Minute) || terms.Life > format.Seconds(longestJob) {
		c.fail(w.at("life"), codeValue, "%.60q is not a duration from a minute to five days", w.Life).fix("Write it like 30m or 6h.")
	}
	if !slices.Contains(c.profileNames(), terms.Profile) {
		c.unknown(w.at("profile"), codeReference, "profile", terms.Profile, c.profileNames())
	}
	if slices.ContainsFunc(c.units, func(u *unit) bool { return u.Name == w.ID }) || slices.ContainsFunc(c.Workloads, func(o *workload) bool { return o.Principal == w.ID }) {
		c.fail(w.at("id"), codeDuplicate, "%s is also a binding or a principal, so `countersign revoke %[1]s` would be ambiguous", w.ID).fix("Give the workload another id, such as %s-job.", w.ID)
	}
}

// checkApart checks a rule against an earlier one.
func (c *compiler) checkApart(w *workload, a *format.Workload, name string, b *format.Workload) {
	if a.Principal == b.Principal {
		if a.Profile != b.Profile || !slices.Equal(a.ActsFor, b.ActsFor) || !slices.Equal(a.Qualifications, b.Qualifications) {
			c.fail(w.at("principal"), codeWorkload, "%s and %s certify %s on different terms", name, w.ID, a.Principal).
				fix("Give them the same profile, acts_for and qualifications, or different principals.")
		}
		return
	}
	vouches := slices.ContainsFunc(c.Evidence, func(e *evidence) bool { return e.Signer.Principal == a.Principal || e.Signer.Principal == b.Principal })
	if vouches && a.Issuer == b.Issuer && matchesMeet(a.Claims, b.Claims) {
		c.fail(w.at("id"), codeWorkload, "one job could be both %s and %s, and so vouch for what it proposes", b.Principal, a.Principal).
			fix("Have %s and %s match different values of one claim, such as the environment.", name, w.ID)
	}
}

// compareRules notes each difference between two rules of one name.
func (c *Change) compareRules(a, b format.Workload) {
	c.compareMatch(a.Claims, b.Claims)
	c.limit("life in seconds", a.Life, b.Life)
	ranked(c, "binds_key", a.KeyBound, b.KeyBound, false, true)
	c.set("acts_for", a.ActsFor, b.ActsFor, Narrows, Widens)
	c.set("qualifications", a.Qualifications, b.Qualifications, Widens, Narrows)
	c.others("", a, b, "Claims", "Life", "KeyBound", "ActsFor", "Qualifications")
}

// DescribeRule words all of a rule's terms, one a string.
func DescribeRule(w format.Workload) []string {
	audience := "for the audience " + w.Audience
	if w.KeyBound {
		audience += " and the job's key"
	}
	lines := []string{
		fmt.Sprintf("makes a job the actor %s, with the profile %s, for up to %v", w.Principal, w.Profile, time.Duration(w.Life)*time.Second),
		fmt.Sprintf("on a token from %s, %s", w.Issuer, audience),
	}
	lines = append(lines, match.Describe(w.Claims)...)
	if len(w.ActsFor) > 0 {
		lines = append(lines, "acts for "+join(w.ActsFor))
	}
	if len(w.Qualifications) > 0 {
		lines = append(lines, "qualified as "+join(w.Qualifications))
	}
	return lines
}
