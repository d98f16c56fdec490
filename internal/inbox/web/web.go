// Package web is the approvers' inbox: pages rendered on the server, in which
// a passkey signs decisions.
//
// The inbox holds no key. A session only picks the key as which the authority
// is read, and a decision rests on the passkey's signature alone. All that it
// remembers is in the ledger, so any replica can answer any request.
package web

import (
	"cmp"
	"context"
	"embed"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

//go:embed pages static
var files embed.FS

// Prefix begins the path of every page.
const Prefix = "/inbox/"

// Config is what an inbox is made of.
type Config struct {
	Authority api.Embedded
	Root      attest.ID
	Origin    Origin
	Now       func() time.Time
	Log       *slog.Logger
}

// An Origin is where browsers reach the inbox. Each passkey is bound to one.
type Origin struct{ url url.URL }

// ParseOrigin accepts the addresses at which a browser will use a passkey.
func ParseOrigin(text string) (Origin, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" || !strings.HasPrefix(Prefix, strings.TrimSuffix(u.Path, "/")+"/") {
		return Origin{}, attest.BadInput.Errorf("the inbox's url must be a scheme and a host with no path, such as https://countersign.example.com")
	}
	host := u.Hostname()
	if _, err := netip.ParseAddr(host); err == nil || strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return Origin{}, attest.BadInput.Errorf("the inbox's url needs a host name in ASCII, such as localhost: browsers bind no passkey to %q", host)
	}
	if u.Scheme != "https" && (u.Scheme != "http" || !strings.HasSuffix("."+host, ".localhost")) {
		return Origin{}, attest.BadInput.Errorf("the inbox's url must be https, or http on localhost: browsers offer passkeys nowhere else")
	}
	// Browsers leave out the default port, and the passkey signs what they say.
	return Origin{url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])}}, nil
}

func (o Origin) String() string { return o.url.String() }
func (o Origin) rpID() string   { return o.url.Hostname() }

// Link returns the address of an action's page, or with no id of the inbox.
func (o Origin) Link(action attest.ID) string { return o.String() + actionPath(action) }

const actionsPath = Prefix + "actions/"

func actionPath(id attest.ID) string {
	if id == "" {
		return Prefix
	}
	return actionsPath + id.Hex()
}

func standingPath(id attest.ID) string { return Prefix + "standing/" + id.Hex() }

// patience is how long a request waits for the ledger before it says that there is no answer.
const patience = 10 * time.Second

type inbox struct {
	Config
	directory *directory.Directory
	mux       *http.ServeMux
	turn      sync.Mutex
}

// New returns the handler for [Prefix] and for "/", which leads there.
func New(c Config) http.Handler {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	in := &inbox{Config: c, directory: directory.New(c.Root, c.Authority.Watch(), c.Now), mux: http.NewServeMux()}
	in.mux.Handle("GET /{$}", http.RedirectHandler(c.Origin.Link(""), http.StatusSeeOther))
	for route, handle := range map[string]func(*request) error{
		"GET static/{name}":          (*request).static,
		"GET invitation":             (*request).invitationPage,
		"POST invitation/options":    (*request).enrolmentOptions,
		"POST invitation":            (*request).enrol,
		"GET enrolment":              (*request).enrolmentPage,
		"POST sign-in/options":       (*request).signInOptions,
		"POST sign-in":               (*request).signIn,
		"POST sign-out":              (*request).signOut,
		"GET {$}":                    signedIn((*request).listPage),
		"GET pulse":                  signedIn((*request).pulse),
		"GET actions/{id}":           signedIn((*request).actionPage),
		"POST actions/{id}/options":  signedIn((*request).decisionOptions),
		"POST actions/{id}":          signedIn((*request).decide),
		"GET actions/{id}/packet":    signedIn((*request).packet),
		"GET suspend":                signedIn((*request).suspendPage),
		"POST suspend/options":       signedIn((*request).suspendOptions),
		"POST suspend":               signedIn((*request).takeChange),
		"POST resume/options":        signedIn((*request).resumeOptions),
		"POST resume":                signedIn((*request).takeChange),
		"GET history":                signedIn((*request).historyPage),
		"GET standing":               signedIn((*request).standingListPage),
		"GET standing/new":           signedIn((*request).scopePage),
		"POST standing/new/options":  signedIn((*request).scopeOptions),
		"POST standing/new":          signedIn((*request).approveScope),
		"GET standing/{id}":          signedIn((*request).standingPage),
		"POST standing/{id}/options": signedIn((*request).endOptions),
		"POST standing/{id}":         signedIn((*request).takeChange),
		"GET work":                   signedIn((*request).workPage),
		"GET ":                       func(*request) error { return attest.NotFound.Errorf("there is no such page") },
	} {
		in.mux.HandleFunc(strings.Replace(route, " ", " "+Prefix, 1), func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			q := &request{inbox: in, w: w, r: r, ctx: ctx}
			if err := q.serve(handle); err != nil {
				q.fail(err)
			}
		})
	}
	return in
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	in.mux.ServeHTTP(w, r)
}

// serve admits a POST only from the inbox's own pages. Every browser that has
// passkeys says where one comes from.
func (q *request) serve(handle func(*request) error) error {
	if q.r.Method != http.MethodPost {
		return handle(q)
	}
	if q.r.Header.Get("Origin") != q.Origin.String() {
		return attest.Forbidden.Errorf("passkeys work only at this inbox's own address: open %s", q.Origin.Link(""))
	}
	q.r.Body = http.MaxBytesReader(q.w, q.r.Body, 2*format.MaxPayload)
	if err := q.r.ParseForm(); err != nil {
		return attest.BadInput.Errorf("the form cannot be read: %v", err)
	}
	return handle(q)
}
