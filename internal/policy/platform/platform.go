// Package platform knows the claims of those who issue tokens to jobs: which are
// ids that are never given out again, and which events no outsider can cause.
package platform

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/format"
)

// A Platform is one kind of issuer.
type Platform struct {
	Key    string // under which a policy lists its claims
	Prefix string // of the names of those claims, which a policy leaves out
	Issuer string // of its public service
	// KeyBound says that a job chooses its token's audience, which can therefore name a key.
	KeyBound bool
	Life     time.Duration // of a certificate, if the rule does not say
	// Places are the claims of which one should be matched, or else any branch meets the rule.
	Places []string

	hosted *regexp.Regexp // matches the issuers that are known to be of this kind
	ids    []string
	idForm *regexp.Regexp
	event  string
	events []string // that take the right to write to the repository
	facts  []fact
}

// A fact is a claim that tells one job from another, and names no person.
type fact struct{ label, claim string }

// The platforms. Other stands for any issuer, and knows nothing of its claims.
var (
	GitHub = &Platform{
		Key: "github", Issuer: "https://token.actions.githubusercontent.com", KeyBound: true, Life: 6 * time.Hour, Places: []string{"ref", "environment", "workflow_ref"},
		hosted: regexp.MustCompile(`^https://token\.actions\.|/_services/token$`),
		ids:    []string{"repository_id", "repository_owner_id"}, idForm: number,
		// Not deployment, which runs the commit to be deployed: an app that makes previews deploys a fork's.
		event: "event_name", events: []string{"create", "push", "release", "repository_dispatch", "schedule", "workflow_dispatch"},
		facts: []fact{{"repository", "repository"}, {"workflow", "workflow_ref"}, {"job defined in", "job_workflow_ref"}, {"ref", "ref"}, {"commit", "sha"}, {"run", "run_id"}, {"attempt", "run_attempt"}},
	}
	GitLab = &Platform{
		Key: "gitlab", Issuer: "https://gitlab.com", Life: time.Hour, Places: []string{"ref", "ref_path", "ref_protected", "environment_protected"},
		hosted: regexp.MustCompile(`^https://gitlab\.com$`),
		ids:    []string{"project_id", "namespace_id"}, idForm: number,
		event: "pipeline_source", events: []string{"api", "pipeline", "push", "schedule", "trigger", "web"},
		facts: []fact{{"repository", "project_path"}, {"workflow", "ci_config_ref_uri"}, {"ref", "ref_path"}, {"commit", "sha"}, {"run", "pipeline_id"}, {"job", "job_id"}},
	}
	Kubernetes = &Platform{
		Key: "kubernetes", Prefix: "kubernetes.io/", Life: time.Hour,
		hosted: regexp.MustCompile(`^https://kubernetes\.default\.svc`),
		ids:    []string{"kubernetes.io/serviceaccount/uid"}, idForm: regexp.MustCompile(`^[0-9a-f]+(-[0-9a-f]+)+$`),
		facts: []fact{{"namespace", "kubernetes.io/namespace"}, {"service account", "kubernetes.io/serviceaccount/name"}, {"pod", "kubernetes.io/pod/name"}},
	}
	Other = &Platform{Key: "claims", Life: time.Hour}

	known  = []*Platform{GitHub, GitLab, Kubernetes}
	number = regexp.MustCompile(`^[1-9][0-9]*$`)
)

// OfIssuer returns the platform that an issuer's URL gives away, or [Other].
func OfIssuer(issuer string) *Platform {
	return first(func(p *Platform) bool { return p.hosted.MatchString(issuer) })
}

// OfClaims returns the platform whose tokens have these claims, or [Other].
func OfClaims(claims map[string]string) *Platform {
	return first(func(p *Platform) bool { return claims[p.ids[0]] != "" && (p.event == "" || claims[p.event] != "") })
}

func first(is func(*Platform) bool) *Platform {
	if i := slices.IndexFunc(known, is); i >= 0 {
		return known[i]
	}
	return Other
}

// A Fault is a way in which someone else could meet a rule.
type Fault struct{ Claim, What, Fix string }

// Faults returns what leaves a rule's claims open to another repository or to a fork.
func (p *Platform) Faults(m format.Match) (faults []Fault) {
	for _, claim := range p.ids {
		if ids := m[claim].Equals; len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return !p.idForm.MatchString(id) }) {
			faults = append(faults, Fault{
				claim, "does not pin " + claim + " to an id, and a name can pass to someone else",
				fmt.Sprintf("Under %s, give %s its exact value.", p.Key, strings.TrimPrefix(claim, p.Prefix)),
			})
		}
	}
	if p.event == "" {
		return faults
	}
	safe := fmt.Sprintf("Under %s, list only some of: %s.", p.event, strings.Join(p.events, ", "))
	if len(m[p.event].Equals) == 0 {
		faults = append(faults, Fault{p.event, "does not list the events that it allows", safe})
	}
	for _, event := range m[p.event].Equals {
		if !slices.Contains(p.events, event) {
			faults = append(faults, Fault{p.event, fmt.Sprintf("allows the event %.60q, which is not known to be out of a fork's reach", event), safe})
		}
	}
	return faults
}

// Public returns those of a token's claims that enter its certificate: the
// ones that its rule matches, and the ones that tell which job it is.
func Public(claims map[string]string, matched format.Match) map[string]string {
	facts, public := OfClaims(claims).facts, map[string]string{}
	for name, value := range claims {
		if _, ok := matched[name]; ok || slices.ContainsFunc(facts, func(f fact) bool { return f.claim == name }) {
			public[name] = value
		}
	}
	return public
}

// Describe words a certificate's claims, one a string, with what tells which job it is first.
func Describe(claims map[string]string) (lines []string) {
	rest := maps.Clone(claims)
	for _, f := range OfClaims(claims).facts {
		if value, ok := rest[f.claim]; ok {
			lines = append(lines, f.label+" "+value)
			delete(rest, f.claim)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		lines = append(lines, name+" "+rest[name])
	}
	return lines
}
