package service_test

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A request is one that a test can get wrong before it is sent.
type request struct {
	url    string
	claims wire.Claims
	key    attest.Signer
	header string // by default, from the two above
	body   string
}

func newRequest(s *servicetest.Service, route *wire.Route, key attest.Signer, body string) *request {
	return &request{url: s.URL + route.Path(), key: key, body: body, claims: wire.Claims{
		Root: attest.ID(s.Home.Root), Audience: wire.Audience(route.Service, route.Service), Route: route.Pattern(),
		Body: format.Sum([]byte(body)), Time: format.At(time.Now()), Nonce: format.Nonce(),
	}}
}

func (r *request) send(t *testing.T) (status int, refusal attest.Error) {
	t.Helper()
	if r.header == "" && r.key != nil {
		r.header = testenv.Must(wire.Authorization(r.claims, r.key))
	}
	post := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url, strings.NewReader(r.body)))
	post.Header.Set("Authorization", r.header)
	reply := testenv.Must(http.DefaultClient.Do(post)) //nolint:bodyclose // on the next line
	defer reply.Body.Close()
	if body := testenv.Must(io.ReadAll(reply.Body)); reply.StatusCode != http.StatusOK {
		check(t, wire.Decode(body, &refusal))
	}
	return reply.StatusCode, refusal
}

func (r *request) want(t *testing.T, what string, status int, reason attest.Reason) {
	t.Helper()
	if got, refusal := r.send(t); got != status || refusal.Reason != cmp.Or(reason, refusal.Reason) {
		t.Errorf("%s, %s: got %d %s (%s), want %d %s", r.claims.Route, what, got, refusal.Reason, refusal.Message, status, reason)
	}
}

func TestEveryRouteChecksItsCaller(t *testing.T) {
	t.Parallel()
	team := servicetest.Start(t, clitest.Init(t))
	admin := team.Admin
	lastWeek := time.Now().Add(-7 * 24 * time.Hour).Format(time.DateOnly)
	for _, role := range format.Roles {
		admin.Must("key", "new", "new-"+string(role), "--role", string(role))
		admin.Must("key", "new", "old-"+string(role), "--role", string(role), "--from", lastWeek, "--for", "1h")
	}
	keys := admin.Open()
	each := func(f func(route *wire.Route, role format.Role, ask func(key attest.Signer) *request)) {
		for _, route := range wire.Routes {
			for _, role := range format.Roles {
				if !route.Public {
					// The body fits no route, so a caller who is let in gets 400 and changes nothing.
					f(route, role, func(key attest.Signer) *request { return newRequest(serviceOf(team, route.Service), route, key, "?") })
				}
			}
		}
	}
	first := func(route *wire.Route) format.Role { return append(slices.Clip(route.Roles), format.RoleActor)[0] }
	each(func(route *wire.Route, role format.Role, ask func(attest.Signer) *request) {
		if current := ask(keys.Named("new-" + string(role))); len(route.Roles) == 0 || slices.Contains(route.Roles, role) {
			current.want(t, string(role), http.StatusBadRequest, attest.BadInput)
		} else {
			current.want(t, string(role), http.StatusForbidden, attest.Forbidden)
		}
		if role == first(route) {
			ask(nil).want(t, "unsigned", http.StatusUnauthorized, attest.SignatureInvalid)
			ask(keytest.New(format.SchemeEd25519, "stranger")).want(t, "a stranger", http.StatusUnauthorized, attest.Forbidden)
			ask(keys.Named("old-"+string(role))).want(t, "expired", http.StatusUnauthorized, "")
		}
	})
	for _, role := range []format.Role{format.RoleActor, format.RoleGateway, format.RoleProbe} {
		admin.Must("revoke", "new-"+string(role), "--reason", "compromised", "--as", "journal")
	}
	each(func(route *wire.Route, role format.Role, ask func(attest.Signer) *request) {
		if role == first(route) {
			ask(keys.Named("new-"+string(role))).want(t, "revoked", http.StatusUnauthorized, attest.Revoked)
		}
	})
	if public := slices.DeleteFunc(slices.Clone(wire.Routes), func(r *wire.Route) bool { return !r.Public }); !slices.Equal(public, []*wire.Route{wire.Roots, wire.Job}) {
		t.Errorf("%d routes are public, and only the roots and a job's trade should be", len(public))
	}
}

// An impostor names one key and signs with another.
type impostor struct {
	attest.Signer
	id attest.ID
}

func (i impostor) KeyID() attest.ID { return i.id }

// A bare signs a request's claims without what marks them as a request.
type bare struct{ attest.Signer }

func (b bare) Sign(message []byte) ([]byte, error) {
	return b.Signer.Sign(message[bytes.IndexByte(message, '{'):])
}

func TestARequestIsBoundToAllThatItSays(t *testing.T) {
	t.Parallel()
	team := servicetest.Start(t, clitest.Init(t))
	key, other := team.Agent.Open().Named("agent"), keytest.New(format.SchemeEd25519, "other")
	session := func(key attest.Signer) *wire.Session {
		return &wire.Session{Signer: key, File: t.TempDir() + "/session"}
	}
	openedAt := func(r *request, d time.Duration) {
		r.key = session(key)
		then := r.claims
		then.Time = then.Time.Add(d)
		words := strings.Split(testenv.Must(wire.Authorization(then, r.key)), ".")
		// The same session's key, used now.
		saved := r.key.(*wire.Session).File
		r.header = strings.Join(append(strings.Split(testenv.Must(wire.Authorization(r.claims, impostor{sessionKey(t, saved), key.KeyID()})), "."), words[2:]...), ".")
	}
	for _, route := range []*wire.Route{wire.Pending, wire.Recover} {
		fresh := func() *request { return newRequest(serviceOf(team, route.Service), route, key, "{}") }
		for name, spoil := range map[string]func(*request){
			"another body":            func(r *request) { r.body = "{ }" },
			"another route":           func(r *request) { r.claims.Route = wire.Roster.Pattern() },
			"another audience":        func(r *request) { r.claims.Audience = "gateway:other" },
			"too old":                 func(r *request) { r.claims.Time = r.claims.Time.Add(-2 * time.Minute) },
			"too new":                 func(r *request) { r.claims.Time = r.claims.Time.Add(10 * time.Minute) },
			"another's signature":     func(r *request) { r.key = impostor{other, key.KeyID()} },
			"not signed as a request": func(r *request) { r.key = bare{key} },
			"another's session":       func(r *request) { r.key = session(impostor{other, key.KeyID()}) },
			"a session that ended":    func(r *request) { openedAt(r, -2*time.Hour) },
			"a session too long":      func(r *request) { openedAt(r, time.Hour) },
			"half a header":           func(r *request) { r.header = "Countersign e30.e30.e30" },
			"sent again":              func(r *request) { r.want(t, "the first time", http.StatusOK, "") },
		} {
			r := fresh()
			spoil(r)
			r.want(t, name, http.StatusUnauthorized, attest.SignatureInvalid)
		}
		r := fresh()
		r.claims.Root = format.Sum([]byte("another deployment"))
		r.want(t, "another root", http.StatusUnauthorized, attest.RootMismatch)
		r = fresh()
		openedAt(r, -time.Minute)
		r.want(t, "in a session", http.StatusOK, "")
	}
}

func TestBodiesThatFitNothingCrashNothing(t *testing.T) {
	t.Parallel()
	team := servicetest.Start(t, clitest.Init(t))
	keys := map[format.Role]attest.Signer{
		format.RoleActor: team.Agent.Open().Named("agent"), format.RoleGateway: team.Gateway.Home.Open().Named("gateway"),
		format.RoleProbe: team.Probe.Home.Open().Named("probe"),
	}
	for _, route := range wire.Routes {
		key := keys[append(slices.Clip(route.Roles), format.RoleActor)[0]]
		for _, body := range []string{"null", "{}", "[]", "[null]", `{"after":-1}`, `{"indexes":[-1]}`, `{"grant":null,"nonce":"n"}`, `{"action":null}`} {
			if status, refusal := newRequest(serviceOf(team, route.Service), route, key, body).send(t); status >= 500 && route != wire.Locate {
				t.Errorf("%s with %s: %d %s", route.Path(), body, status, refusal.Message)
			}
		}
	}
	long := `{"id":"` + strings.Repeat("a", wire.Work.Limit) + `"}`
	newRequest(team.Authority, wire.Work, keys[format.RoleActor], long).want(t, "too long", http.StatusRequestEntityTooLarge, attest.TooLarge)
	newRequest(team.Authority, wire.Work, keys[format.RoleActor], `{"id":"x","more":1}`).want(t, "a new member", http.StatusBadRequest, attest.BadInput)
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	admin := clitest.Init(t, "--approver", "alice")
	s, keys := servicetest.Serve(t, admin, "authority", "--rate", "1"), admin.Open()
	newRequest(s, wire.Caller, keys.Named("alice"), "{}").want(t, "alice", http.StatusOK, "")
	for _, key := range []attest.Signer{keys.Named("agent"), keytest.New(format.SchemeEd25519, "stranger")} {
		var status int
		for i := 0; i < 5000 && status != http.StatusTooManyRequests; i++ {
			status, _ = newRequest(s, wire.Caller, key, "{}").send(t)
		}
		if status != http.StatusTooManyRequests {
			t.Errorf("a flood was never slowed: %d", status)
		}
		newRequest(s, wire.Caller, keys.Named("alice"), "{}").want(t, "alice during a flood", http.StatusOK, "")
	}
}
