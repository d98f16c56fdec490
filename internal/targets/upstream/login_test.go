package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/oauthtest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// An account is a home that lists a server behind OAuth.
type account struct {
	*oauthtest.Server
	t      *testing.T
	listed Server
	home   string
	calls  atomic.Int64
	refuse atomic.Bool // each call, once it is counted
}

func newAccount(t *testing.T) *account {
	t.Parallel()
	a, tools := &account{t: t, home: t.TempDir()}, remote(`{"type":"object"}`)
	a.Server = oauthtest.New(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/call" && a.calls.Add(1) > 0 && a.refuse.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	}))
	a.listed = Server{Name: "old", URL: a.URL}
	return a
}

// driver shares nothing with the others but the home, as another process would.
func (a *account) driver() *Driver {
	d := testenv.Must(New([]Server{a.listed}, targets.Folders{Home: a.home}))
	a.t.Cleanup(d.Close)
	return d
}

// login has a browser on this machine visit what the redirect is turned into.
func (a *account) login(turn func(redirect string) []string) error {
	return a.driver().Login(a.t.Context(), "old", Person{Types: strings.NewReader(""), Say: func(text string, args ...any) {
		if redirect := a.SignIn(fmt.Sprintf(text, args...)); redirect != "" {
			for _, address := range turn(redirect) {
				testenv.Must(http.Get(address)).Body.Close() //nolint:bodyclose // it is closed here
			}
		}
	}})
}

func (a *account) signedIn() *Driver {
	a.t.Helper()
	if err := a.login(func(redirect string) []string {
		return []string{strings.Replace(redirect, "state=", "state=other", 1), redirect}
	}); err != nil {
		a.t.Fatal(err)
	}
	return a.driver()
}

func (a *account) wantRenewals(n int) {
	a.t.Helper()
	if got := a.Renewals(); got != n {
		a.t.Fatalf("there were %d renewals, want %d", got, n)
	}
}

func (a *account) wantFailure(d *Driver, says string) {
	a.t.Helper()
	_, err := d.Catalog(a.t.Context(), "old")
	if targettest.WantReason(a.t, err, attest.Unavailable); !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), oauthtest.Mark) {
		a.t.Fatalf("got %v, want %q", err, says)
	}
}

func TestALoginIsKeptRenewedAndNeverShown(t *testing.T) {
	a := newAccount(t)
	d := a.driver()
	a.wantFailure(d, "`countersign mcp login old`")
	a.signedIn()
	l := d.links["old"]
	if mode := testenv.Must(os.Stat(l.loginPath())).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the tokens have the mode %v", mode)
	}
	call := func() {
		t.Helper()
		action := echo(t, d)
		if reply := string(action.Send(action.Prepare(), gateway.Acknowledged).Reply); !strings.Contains(reply, "Bearer [credential]") {
			t.Fatalf("the reply is %s", reply)
		}
	}
	call()
	a.wantRenewals(0)

	a.Expire()
	call()
	a.wantRenewals(1)

	g := testenv.Must(l.loadLogin())
	if left := time.Until(g.RenewAt); left <= 0 || left >= time.Hour {
		t.Errorf("a token of an hour is due in %v", left)
	}
	g.RenewAt = time.Now().Add(-time.Second)
	if err := l.saveLogin(g); err != nil {
		t.Fatal(err)
	}
	call()
	a.wantRenewals(2)
}

func TestA401NeverSendsACallTwice(t *testing.T) {
	a := newAccount(t)
	action := echo(t, a.signedIn())
	a.refuse.Store(true)
	if action.Send(action.Prepare(), gateway.DispatchUnknown); a.calls.Load() != 1 {
		t.Errorf("the server has %d calls", a.calls.Load())
	}
}

func TestThoseWhoShareALoginRenewItOnce(t *testing.T) {
	a := newAccount(t)
	stale := testenv.Must(a.signedIn().links["old"].loadLogin())
	var all sync.WaitGroup
	for range 6 {
		l := a.driver().links["old"]
		all.Go(func() {
			if g, err := l.renewLogin(t.Context(), stale); err != nil || g.AccessToken == stale.AccessToken {
				t.Errorf("it is not renewed: %v", err)
			}
		})
	}
	all.Wait()
	a.wantRenewals(1)
}

func TestARenewalOutlastsItsCaller(t *testing.T) {
	a := newAccount(t)
	l := a.signedIn().links["old"]
	ctx, cancel := context.WithCancel(t.Context())
	a.OnRenewal(func() int { cancel(); return 0 })
	_, _ = l.renewLogin(ctx, testenv.Must(l.loadLogin()))
	echo(t, a.driver())
	a.wantRenewals(1)
}

func TestARenewalThatFailsLosesNothing(t *testing.T) {
	a := newAccount(t)
	d := a.signedIn()
	a.Expire()
	for status, says := range map[int]string{503: "answered 503", 400: "invalid_grant: sign in with"} {
		a.OnRenewal(func() int { return status })
		a.wantFailure(d, says)
	}
	a.OnRenewal(nil)
	echo(t, d)

	if err := os.WriteFile(d.links["old"].loginPath(), []byte(`{"renew_at":"`+oauthtest.Mark+`"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	a.wantFailure(d, "is damaged: sign in")
	echo(t, a.signedIn())
}

func TestASignInThatFailsKeepsTheLastLogin(t *testing.T) {
	a := newAccount(t)
	d := a.signedIn()
	for says, change := range map[string][2]string{"access_denied": {"code=", "error=access_denied&x="}, "issuer": {"iss=", "iss=other"}} {
		err := a.login(func(redirect string) []string { return []string{strings.Replace(redirect, change[0], change[1], 1)} })
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	echo(t, d)
}

func TestAClientThatIsRegisteredAlready(t *testing.T) {
	a := newAccount(t)
	if err := os.WriteFile(a.home+"/secret", []byte(oauthtest.ClientSecret+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a.listed.OAuth = OAuth{ClientID: oauthtest.ClientID, ClientSecret: targets.Secret{File: "secret"}, Scopes: []string{"read"}}
	d := a.signedIn()
	a.Expire()
	echo(t, d)
	if a.wantRenewals(1); !strings.Contains(a.Scope(), "read") || strings.Contains(a.Scope(), "notes") {
		t.Errorf("it asked for %q", a.Scope())
	}
}

func TestATokenGoesOnlyToItsOwnAddress(t *testing.T) {
	a := newAccount(t)
	a.signedIn()
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Header.Get("Authorization") != "" {
			t.Error("another address got the token")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer moved.Close()
	a.listed.URL = moved.URL
	a.wantFailure(a.driver(), "mcp login old")

	// Nor may a server behind https name one that is not.
	client := testenv.Must((&link{Server: Server{URL: strings.Replace(moved.URL, "http:", "https:", 1)}}).oauthClient())
	if reply, err := client.Get(moved.URL); err == nil {
		reply.Body.Close()
		t.Error("plain HTTP was used")
	}
}
