package team

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// deskFile is where the authority's home keeps its desk, so that a restart frees no invitation.
const deskFile = "team-desk.json"

// Prefix starts the path of each of a desk's routes.
const Prefix = "/team/"

// A Desk carries messages between the seats and the keeper, who need reach only
// the authority. It can sign nothing, and nobody relies on its checks for more
// than to keep strangers from filling it.
type Desk struct {
	Plan Plan `json:"plan"`
	// Applications are by seat. A second is kept only to show the keeper that the first is contested.
	Applications map[string][]*message `json:"applications"`
	Answer       *answer               `json:"answer,omitempty"`

	home     *home.Home
	mu       sync.Mutex
	answered chan struct{}
}

// OpenDesk returns the desk of an authority's home, or [fs.ErrNotExist] if it has none.
func OpenDesk(h *home.Home) (*Desk, error) {
	d := &Desk{home: h, answered: make(chan struct{})}
	if err := load(h.Path(deskFile), d); err != nil {
		return nil, err
	}
	if d.Applications == nil {
		d.Applications = map[string][]*message{}
	}
	if d.Answer != nil {
		close(d.answered)
	}
	return d, nil
}

// ServeHTTP answers until the invitations expire.
func (d *Desk) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || d.home.Now().After(d.Plan.Expires) {
		http.NotFound(w, r)
		return
	}
	var reply any
	status, body := http.StatusBadRequest, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxMessage))
	switch strings.TrimPrefix(r.URL.Path, Prefix) {
	case "apply":
		if m := new(message); body.Decode(m) == nil {
			reply, status = d.apply(m)
		}
	case "applications":
		reply, status = d.applications(), http.StatusOK
	case "answer":
		if a := new(answer); body.Decode(a) == nil {
			status = d.take(a)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // whoever missed it asks again
}

// apply notes an application, and returns the welcome if there is one yet.
func (d *Desk) apply(m *message) (*message, int) {
	if !slices.Contains(seats, m.From) || d.Plan.open(kindApplication, m.From, m, new(application)) != nil {
		return nil, http.StatusForbidden
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.Applications[m.From]
	isFirst := len(before) > 0 && bytes.Equal(before[0].Body, m.Body)
	if !isFirst && len(before) < 2 && d.Answer == nil {
		d.Applications[m.From] = append(before, m)
		if save(d.home.Path(deskFile), d) != nil {
			d.Applications[m.From] = before
			return nil, http.StatusServiceUnavailable
		}
		isFirst = len(before) == 0
	}
	switch {
	case !isFirst:
		return nil, http.StatusConflict
	case d.Answer == nil:
		return nil, http.StatusOK
	}
	return d.Answer.Welcome, http.StatusOK
}

func (d *Desk) applications() map[string][]*message {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.Applications)
}

func (d *Desk) take(a *answer) int {
	if d.Plan.open(kindWelcome, keeper, a.Welcome, new(welcome)) != nil || d.Plan.open(kindStatements, keeper, a.Statements, new([]byte)) != nil {
		return http.StatusForbidden
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.Answer != nil {
		return http.StatusOK
	}
	if d.Answer = a; save(d.home.Path(deskFile), d) != nil {
		d.Answer = nil
		return http.StatusServiceUnavailable
	}
	close(d.answered)
	return http.StatusOK
}

// await serves the desk alone, at the authority's address, until the keeper has answered.
func (d *Desk) await(ctx context.Context, at home.Serve) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", at.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if d.Plan.url(Authority).Scheme == "https" && !at.Proxied {
		pair, err := throwaway(d.home.Now())
		if err != nil {
			return err
		}
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}})
	}
	mux := http.NewServeMux()
	mux.Handle(Prefix, d)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the team is being set up", http.StatusServiceUnavailable)
	})
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		MaxHeaderBytes: 32 << 10, ReadTimeout: patience, WriteTimeout: patience,
	}
	defer server.Close() // a keeper whose reply this cuts off asks again
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case <-d.answered:
		return nil
	case err := <-failed:
		return err
	case <-time.After(d.Plan.Expires.Sub(d.home.Now())):
		return d.Plan.expired()
	case <-ctx.Done():
		return errInterrupted
	}
}

// patience bounds one exchange with a desk.
const patience = 15 * time.Second

var errInterrupted = &attest.Error{Reason: attest.ApprovalMissing, Waiting: true, Message: "the team is not set up yet, and nothing is lost: run this again, or as the keeper `countersign team resume`"}

func (p *Plan) expired() error {
	return attest.CertificateExpired.Errorf("the invitations expired at %s: start again with `countersign team init`, in new homes", format.At(p.Expires))
}

// ask calls the desk. It checks no TLS certificate, because the authority has
// none until the keeper answers. Nothing that it sends is secret, and whatever
// comes back is believed only for its signature.
func (p *Plan) ask(ctx context.Context, route string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URLs[Authority]+Prefix+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	client := http.Client{
		Timeout:       patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // see above
		},
	}
	reply, err := client.Do(request)
	if err != nil {
		return attest.Unavailable.Errorf("the authority does not answer at %s", p.URLs[Authority])
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusForbidden:
		return attest.Forbidden.Errorf("the authority at %s was started with an invitation of another team", p.URLs[Authority])
	case http.StatusConflict:
		return attest.Forbidden.Errorf("this invitation has been used with another key. If that was not yours, tell the keeper at once; to add a key to a running team, use `countersign join`")
	}
	if reply.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(reply.Body, maxMessage)).Decode(out) != nil {
		return attest.Unavailable.Errorf("what answers at %s takes no invitations (HTTP %d)", p.URLs[Authority], reply.StatusCode)
	}
	return nil
}

// retry calls try for as long as it fails with [attest.Unavailable], and says each new cause once.
func retry(ctx context.Context, say func(string), try func() error) error {
	var said string
	for pause := 50 * time.Millisecond; ; pause = min(pause+pause/2, time.Second) {
		err := try()
		if attest.ReasonOf(err) != attest.Unavailable {
			return err
		}
		if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			say("Waiting: " + said + ".")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errInterrupted
		}
	}
}

// awaitServices returns once a joined home's authority knows where these services are.
func awaitServices(ctx context.Context, h *home.Home, say func(string), roles ...format.Role) error {
	return retry(ctx, say, func() error {
		a, err := h.Authority(ctx, nil)
		if err != nil {
			return err
		}
		for _, role := range roles {
			if _, err := h.Locate(ctx, a, home.Who{Role: role}); err != nil {
				return attest.Unavailable.Errorf("%v", err)
			}
		}
		return nil
	})
}
