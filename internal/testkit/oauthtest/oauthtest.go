// Package oauthtest puts a handler behind a strict authorization server on
// loopback. That requires PKCE and the resource, rotates its refresh tokens,
// and ends a login when one is used twice.
package oauthtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// Mark begins every token, so that a test can look for a leak.
const Mark = "t0ken-"

// The client that needs no registration.
const (
	ClientID     = "known"
	ClientSecret = Mark + "of-the-client"
)

// A Server is a protected resource, and the authorization server that it names.
type Server struct {
	URL string // of the resource

	mu              sync.Mutex
	issuer          string
	asked           map[string]url.Values // by code
	access, refresh string
	scope           string
	renewals        int
	onRenewal       func() (status int)
}

// New starts both servers.
func New(t testing.TB, resource http.Handler) *Server {
	s := &Server{asked: map[string]url.Values{}}
	authority, guarded := http.NewServeMux(), http.NewServeMux()
	issuer, front := httptest.NewServer(authority), httptest.NewServer(guarded)
	t.Cleanup(issuer.Close)
	t.Cleanup(front.Close)
	s.issuer, s.URL = issuer.URL, front.URL+"/mcp"

	guarded.HandleFunc("GET /about", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"resource": s.URL, "authorization_servers": []string{s.issuer}, "scopes_supported": []string{"notes"}})
	})
	guarded.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if !s.accepts(r) {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+front.URL+`/about"`)
			http.Error(w, "not with "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		resource.ServeHTTP(w, r)
	})
	authority.HandleFunc("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{
			"issuer": s.issuer, "authorization_endpoint": s.issuer + "/authorize", "token_endpoint": s.issuer + "/token", "registration_endpoint": s.issuer + "/register",
			"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"none", "client_secret_basic"},
			"scopes_supported": []string{"offline_access"}, "authorization_response_iss_parameter_supported": true,
		})
	})
	authority.HandleFunc("POST /register", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusCreated, object{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	authority.HandleFunc("GET /authorize", s.authorize)
	authority.HandleFunc("POST /token", s.token)
	return s
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Server) accepts(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.access != "" && r.Header.Get("Authorization") == "Bearer "+s.access
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	code, q := rand.Text(), r.URL.Query()
	s.asked[code], s.scope = q, q.Get("scope")
	w.Header().Set("Location", q.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": q["state"], "iss": {s.issuer}}.Encode())
	w.WriteHeader(http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, secret, _ := r.BasicAuth()
	good := r.PostFormValue("resource") == s.URL && (r.PostFormValue("client_id") == "registered" || id == ClientID && secret == ClientSecret)
	status := 0
	if r.PostFormValue("grant_type") == "refresh_token" {
		if s.renewals++; s.onRenewal != nil {
			status = s.onRenewal()
		}
		good = good && s.refresh != "" && r.PostFormValue("refresh_token") == s.refresh
	} else {
		asked := s.asked[r.PostFormValue("code")]
		delete(s.asked, r.PostFormValue("code"))
		good = good && asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))
	}
	if !good {
		s.access, s.refresh = "", ""
	}
	if !good || status != 0 {
		reply(w, cmp.Or(status, http.StatusBadRequest), object{"error": "invalid_grant", "error_description": r.PostForm.Encode()})
		return
	}
	s.access, s.refresh = Mark+rand.Text(), Mark+rand.Text()
	reply(w, http.StatusOK, object{"access_token": s.access, "refresh_token": s.refresh, "token_type": "Bearer", "expires_in": 3600})
}

// Expire ends the access token before its time.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.access = ""
}

// OnRenewal has f called in each renewal, which fails with the status that f returns, unless that is 0.
func (s *Server) OnRenewal(f func() (status int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onRenewal = f
}

// Renewals counts the uses of a refresh token.
func (s *Server) Renewals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.renewals
}

// Scope returns the one that the last sign-in asked for.
func (s *Server) Scope() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scope
}

// SignIn plays the person at the link in a text, if it has one. It returns
// the address that their browser is sent on to, without going there.
func (s *Server) SignIn(text string) (redirect string) {
	for link := range strings.FieldsSeq(text) {
		if strings.HasPrefix(link, s.issuer+"/authorize?") {
			w := httptest.NewRecorder()
			s.authorize(w, httptest.NewRequest(http.MethodGet, link, nil)) //nolint:noctx // it is never sent
			return w.Header().Get("Location")
		}
	}
	return ""
}
