// Package oidctest is an OIDC issuer on loopback, with the claims that GitHub
// and GitLab document for their jobs.
package oidctest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// Claims are a token's. A nil value takes a claim away.
type Claims map[string]any

// With returns the claims with some changed.
func (c Claims) With(changes Claims) Claims {
	all := maps.Clone(c)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	return all
}

const commit = "3f786850e387550fdab836ed7e6dc881de23001b"

// GitHub returns the claims of a job that the tag v1.0.0 of acme/app set off.
func GitHub() Claims {
	const workflow = "acme/app/.github/workflows/release.yml@refs/tags/v1.0.0"
	return Claims{
		"sub": "repo:acme/app:ref:refs/tags/v1.0.0", "repository": "acme/app", "repository_id": "74", "repository_owner": "acme", "repository_owner_id": "65",
		"ref": "refs/tags/v1.0.0", "ref_type": "tag", "sha": commit, "event_name": "push", "workflow": "release", "workflow_ref": workflow, "job_workflow_ref": workflow,
		"run_id": "9001", "run_number": "12", "run_attempt": "1", "actor": "octocat", "actor_id": "12", "runner_environment": "github-hosted",
	}
}

// GitLab returns the same for GitLab.
func GitLab() Claims {
	return Claims{
		"sub": "project_path:acme/app:ref_type:tag:ref:v1.0.0", "project_path": "acme/app", "project_id": "20", "namespace_path": "acme", "namespace_id": "72",
		"ref": "v1.0.0", "ref_type": "tag", "ref_path": "refs/tags/v1.0.0", "ref_protected": "true", "sha": commit, "pipeline_source": "push",
		"ci_config_ref_uri": "gitlab.example.com/acme/app//.gitlab-ci.yml@refs/tags/v1.0.0", "pipeline_id": "574", "job_id": "302", "runner_id": 1,
		"user_id": "1", "user_login": "sam", "user_email": "sam@example.com",
	}
}

// An Issuer signs with RS256, as both of them do.
type Issuer struct {
	URL string
	// Down makes it answer 503, and Requests counts those for its discovery document and its keys.
	Down     atomic.Bool
	Requests atomic.Int64

	key  atomic.Pointer[jose.JSONWebKey]
	jobs sync.Map // by request token, the job's Claims
}

// Two keys serve every test, since RSA's are slow to make.
var pool = [2]func() *rsa.PrivateKey{sync.OnceValue(generate), sync.OnceValue(generate)}

func generate() *rsa.PrivateKey { return testenv.Must(rsa.GenerateKey(rand.Reader, 2048)) }

// Start starts an issuer, until the test ends.
func Start(t testing.TB) *Issuer {
	t.Helper()
	i := new(Issuer)
	i.key.Store(&jose.JSONWebKey{Key: pool[0](), KeyID: "first", Algorithm: string(jose.RS256)})
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate withdraws the first key, and signs with a second.
func (i *Issuer) Rotate() {
	i.key.Store(&jose.JSONWebKey{Key: pool[1](), KeyID: "second", Algorithm: string(jose.RS256)})
}

// Token returns a new token that lasts five minutes, unless the claims say otherwise.
func (i *Issuer) Token(audience string, claims Claims) string {
	now := time.Now().Unix()
	payload := Claims{"iss": i.URL, "aud": audience, "jti": rand.Text(), "iat": now, "nbf": now - 5, "exp": now + 300}.With(claims)
	signer := testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.key.Load()}, nil))
	return testenv.Must(testenv.Must(signer.Sign(testenv.Must(json.Marshal(payload)))).CompactSerialize())
}

// Actions returns the variables, as NAME=VALUE, with which a GitHub Actions job asks for tokens with these claims.
func (i *Issuer) Actions(claims Claims) []string {
	bearer := rand.Text()
	i.jobs.Store("Bearer "+bearer, claims)
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + i.URL + "/token?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + bearer}
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	var reply any
	switch claims, isJob := i.jobs.Load(r.Header.Get("Authorization")); {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/token" && isJob:
		reply = map[string]string{"value": i.Token(r.FormValue("audience"), claims.(Claims))}
	case r.URL.Path == "/.well-known/openid-configuration":
		i.Requests.Add(1)
		reply = map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"}
	case r.URL.Path == "/keys":
		i.Requests.Add(1)
		reply = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}}
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(testenv.Must(json.Marshal(reply))) // the caller has left
}
