package declared

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// KindHTTP names a request template in a policy.
const KindHTTP = "http"

const maxRedirects = 5

// DefineHTTP checks a declaration, and returns what follows from it.
func DefineHTTP(spec []byte) (format.Tool, error) {
	if s, err := parse[request](spec); err == nil && s.uses[artifactFile] {
		return format.Tool{}, attest.BadInput.Errorf("a request cannot use ${artifact_file}: to send the artifact, write body: %s", artifactBytes)
	}
	return define[request](spec)
}

// A Host is an HTTP service that this process may reach.
type Host struct {
	URL     string         `yaml:"url"` // and everything below it
	Token   targets.Secret `yaml:"token,omitempty"`
	Header  string         `yaml:"header,omitempty"` // that takes the token as it is; by default it is a bearer token
	CA      string         `yaml:"ca,omitempty"`     // a PEM file, in place of the system's authorities
	Timeout time.Duration  `yaml:"timeout,omitempty"`

	Secrets map[string]targets.Secret `yaml:"secrets,omitempty"` // for ${secret:NAME}
}

// HTTP is the [targets.Driver] for request templates.
type HTTP struct {
	hosts   []Host
	folders targets.Folders
}

// NewHTTP returns a driver that reaches these hosts and no others.
func NewHTTP(hosts []Host, folders targets.Folders) (*HTTP, error) {
	d := &HTTP{folders: folders}
	for _, host := range hosts {
		u, err := targets.ParseURL(host.URL)
		if err != nil {
			return nil, err
		}
		host.URL = asPrefix(u)
		d.hosts = append(d.hosts, host)
	}
	return d, nil
}

func asPrefix(u *url.URL) string {
	return u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/") + "/"
}

// An exchange is a request that has its credential, and a client to send it.
type exchange struct {
	req     *http.Request
	host    Host
	client  *http.Client
	secrets targets.Secrets
}

// hostOf finds the listed host that is the closest fit for an address.
func (d *HTTP) hostOf(u *url.URL) (host Host, _ error) {
	for _, h := range d.hosts {
		if strings.HasPrefix(asPrefix(u), h.URL) && len(h.URL) > len(host.URL) {
			host = h
		}
	}
	if host.URL == "" || strays(u.Path) {
		return host, attest.TargetNotListed.Errorf("config.yaml does not list this address at %s://%s under targets.http", u.Scheme, u.Host)
	}
	return host, nil
}

// address gives a request its host's token. The secrets are those that it holds already.
func (d *HTTP) address(req *http.Request, host Host, secrets targets.Secrets) (*exchange, error) {
	token, err := host.Token.Read(d.folders.Home)
	if err != nil {
		return nil, err
	}
	if _, fault := inHeader(token); fault != "" {
		return nil, attest.BadInput.Errorf("the token for %s must be one line", host.URL)
	}
	client, err := targets.Client(targets.InHome(d.folders.Home, host.CA), host.Timeout)
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set(targets.TokenHeader(host.Header, token))
	}
	return &exchange{req, host, client, slices.Concat(secrets, targets.Token(token))}, nil
}

// explain leaves out the URL, which may hold an argument.
func (e *exchange) explain(err error) string {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	return e.req.URL.Host + ": " + e.secrets.Quote(err.Error())
}

// Plan implements [targets.Driver].
func (*HTTP) Plan(_ context.Context, p *targets.Proposal) ([]byte, error) { return plan[request](p) }

// Prepare implements [gateway.Target].
func (d *HTTP) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	s, err := parse[request](call.Spec)
	if err != nil {
		return nil, err
	}
	if call.Files != nil {
		return prepareSet(ctx, d.folders, s, call, func(f targets.Folders) gateway.Target { return &HTTP{d.hosts, f} })
	}
	staged, err := stage(ctx, d.folders, s, call)
	if err != nil {
		return nil, err
	}
	w := &httpWrite{staging: staged, spec: s}
	if w.exchange, err = d.begin(s.Write, staged.values, false); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

type httpWrite struct {
	*staging
	*exchange
	spec *spec[request]
}

func (w *httpWrite) Send(ctx context.Context) gateway.Result {
	var connected atomic.Bool
	req := w.req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err := attach(req, w.artifact); err != nil {
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.Unavailable, Message: err.Error()}
	}
	resp, err := w.client.Do(req)
	if err != nil && !connected.Load() {
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.Unavailable, Message: "cannot reach " + w.explain(err)}
	} else if err != nil {
		return gateway.Result{Dispatch: gateway.DispatchUnknown, Message: "no reply from " + w.explain(err)}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, format.MaxPayload)) // the status is the answer
	result := gateway.Result{
		Dispatch: w.classify(resp.StatusCode),
		Message:  req.URL.Host + " answered " + w.secrets.Quote(resp.Status),
		Reply:    []byte(w.secrets.Redact(string(body))),
	}
	if result.Dispatch == gateway.Rejected {
		result.Reason = attest.TargetRefused
	}
	return result
}

// attach makes a file, if one is named, the body. The client closes it.
func attach(req *http.Request, path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return err
	}
	req.ContentLength = info.Size()
	req.Body, err = os.Open(path)
	return err
}

// nothingDone are the statuses with which a service turns a request away before it acts.
var nothingDone = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusTooManyRequests,
}

// classify is wary of [gateway.Rejected], which frees the effect key unless a
// probe sees the effect. A redirect often follows a write that worked; 408 and
// 499 are time-outs; and 409 is how many services say that this idempotency key
// is still at work.
func (w *httpWrite) classify(status int) gateway.Dispatch {
	switch {
	case status/100 == 2:
		return gateway.Acknowledged
	case slices.Contains(nothingDone, status), slices.Contains(w.spec.Write.Rejected, status):
		return gateway.Rejected
	case w.spec.Read == nil, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return gateway.DispatchUnknown
	case status/100 == 4 && status <= http.StatusUnavailableForLegalReasons:
		return gateway.Rejected
	}
	return gateway.DispatchUnknown
}

// Read implements [gateway.Reader]. Downloads are often redirected, so a GET
// follows, but only to a listed host and with that host's own credential.
func (d *HTTP) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	read, v, err := reader[request](q)
	if err != nil {
		return nil, err
	}
	e, err := d.begin(read, v, true)
	for hops := 0; err == nil && hops <= maxRedirects; hops++ {
		reading, next, failure := e.look(ctx, q, read.picks)
		if next == nil {
			return reading, failure
		}
		e, err = d.follow(e, read, next)
	}
	if err == nil {
		err = attest.Unavailable.Errorf("the target redirects more than %d times", maxRedirects)
	}
	return nil, err
}

// look returns a reading, or the address to which it was redirected.
func (e *exchange) look(ctx context.Context, q *probe.Query, p picks) (*probe.Reading, *url.URL, error) {
	req := e.req.WithContext(ctx)
	resp, err := e.client.Do(req)
	if err != nil {
		return nil, nil, attest.Unavailable.Errorf("cannot read %s", e.explain(err))
	}
	defer resp.Body.Close()
	next, _ := resp.Location()
	switch {
	case resp.StatusCode == http.StatusNotFound, resp.StatusCode == http.StatusGone:
		return &probe.Reading{Raw: []byte(http.StatusText(resp.StatusCode))}, nil, nil
	case resp.StatusCode/100 == 3 && next != nil && req.Method == http.MethodGet:
		return nil, next, nil
	case resp.StatusCode/100 != 2:
		return nil, nil, attest.Unavailable.Errorf("%s answered the probe with %s", req.URL.Host, e.secrets.Quote(resp.Status))
	}
	body := p.newReply()
	if _, err := io.Copy(body, resp.Body); err != nil {
		return nil, nil, attest.Unavailable.Errorf("cannot read %s", e.explain(err))
	}
	reading, err := p.read(q, body, e.secrets)
	if err == nil && resp.StatusCode == http.StatusAccepted && len(reading.Fields) == 0 {
		return nil, nil, attest.Unavailable.Errorf("%s has no answer for the probe yet (202)", req.URL.Host)
	}
	return reading, nil, err
}
