package doctor

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/wire"
)

const (
	patience  = 10 * time.Second
	tlsNotice = 14 * 24 * time.Hour
)

// authority returns what is published, or nil if it cannot be had.
func (e *exam) authority(ctx context.Context) *ceremony.Ceremony {
	if e.Joined() {
		err := e.ready(ctx, e.Config.Authority)
		if e.report("authority", e.Config.Authority, "is ready", err); attest.ReasonOf(err) == attest.Unavailable {
			return nil
		}
	}
	c, err := e.Ceremony(ctx)
	if err != nil {
		e.report("authority", "the list of keys cannot be read", "", err)
		return nil
	}
	if !e.Joined() {
		a, err := e.Embedded(ctx)
		if err == nil {
			err = a.Examine(ctx)
		}
		e.report("authority", "the ledger in this home", "is ready", err)
		// A ledger's time never runs backwards, so it shows a clock that has.
		e.clock("the ledger", c.State.Time.Std())
	}
	return c
}

// ready asks a service whether it is, and checks its clock and its TLS certificate.
func (e *exam) ready(ctx context.Context, base string) error {
	client, err := e.HTTP()
	if err != nil {
		return err
	}
	if err := wire.CheckURL(base); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return attest.Unavailable.Errorf("it cannot be reached: %v", err)
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		e.clock(base, date)
	}
	if response.TLS != nil {
		if end := response.TLS.PeerCertificates[0].NotAfter; end.Sub(e.Now()) < tlsNotice {
			e.note("tls", Warn, "the TLS certificate of %s ends at %s: replace its files", base, format.At(end))
		}
	}
	if response.StatusCode == http.StatusOK {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64))
	if reason := strings.TrimSpace(string(text)); response.StatusCode == http.StatusServiceUnavailable && format.IsName(reason) {
		return attest.Reason(reason).Errorf("it answers, and is not ready (%s): see its log", reason)
	}
	return attest.Unavailable.Errorf("something else answered %s", response.Status)
}

func (e *exam) clock(other string, theirs time.Time) {
	switch skew := e.Now().Sub(theirs).Abs().Truncate(time.Second); {
	case skew >= format.Skew:
		e.report("clock", "this machine is "+skew.String()+" from "+other, "", attest.SignatureInvalid.Errorf("signatures are refused beyond %v, so set the clocks", format.Skew))
	case skew >= format.Skew/4:
		e.note("clock", Warn, "this machine is %v from %s, and signatures are refused beyond %v", skew, other, format.Skew)
	default:
		e.note("clock", OK, "this machine is within %v of %s", skew+time.Second, other)
	}
}

// peers checks the services that the bindings name. An actor needs its
// gateways, and a gateway its probes; from elsewhere they may be walled off.
func (e *exam) peers(ctx context.Context, c *ceremony.Ceremony, roles map[format.Role]bool) {
	gateways, probes := map[string]bool{}, map[string]bool{}
	for _, b := range c.Published() {
		for _, tool := range b.Tools {
			gateways[tool.Gateway], probes[tool.Probe] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gateways)) {
		e.peer(ctx, wire.Gateway, home.Who{Role: format.RoleGateway, Principal: name}, roles[format.RoleActor])
	}
	for _, name := range slices.Sorted(maps.Keys(probes)) {
		e.peer(ctx, wire.Probe, home.Who{Role: format.RoleProbe, Principal: name}, roles[format.RoleGateway])
	}
}

func (e *exam) peer(ctx context.Context, check string, who home.Who, needed bool) {
	if who.Principal == "" {
		return
	}
	a, err := e.Authority(ctx, nil)
	var at *wire.Location
	if err == nil {
		at, err = e.Locate(ctx, a, who)
	}
	thing := who.Principal
	if err == nil {
		thing, err = thing+" at "+at.URL, e.ready(ctx, at.URL)
	} else if _, absent := e.Identity(ctx, who); absent == nil {
		e.note(check, OK, "%s runs inside this home's commands", thing)
		return
	}
	if err != nil && !needed {
		e.note(check, Warn, "%s, which this home does not need: %v", thing, err)
	} else {
		e.report(check, thing, "is ready", err)
	}
}

// targets has each driver try what config.yaml lists for it.
func (e *exam) targets(ctx context.Context) {
	mux, err := e.Targets()
	if err != nil {
		e.report("target", "config.yaml", "", err)
		return
	}
	for _, f := range mux.Check(ctx) {
		e.report("target", f.Name, f.Claim, f.Err)
	}
}
