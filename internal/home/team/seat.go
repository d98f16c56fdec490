package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/transport/secure"
)

// appliedFile is in a seat's home from when its keys are made until the keeper's
// answer is taken in. It holds the signed application, and not the invitation.
const appliedFile = "team-application.json"

// A Joining is how one seat is taken.
type Joining struct {
	Seat       string
	Invitation string     // its file
	Credential string     // a file with the token or SSH key for the repositories
	Serve      home.Serve // where the authority listens, if not as the invitation says
	Say        func(string)
}

// Join makes a seat's home, and returns once the root has certified its keys.
// It carries on where it was stopped, and does nothing in a home that is done.
func Join(ctx context.Context, dir string, j Joining, env home.Env) error {
	_, noHome := os.Stat(filepath.Join(dir, home.ConfigFile))
	_, noApplication := os.Stat(filepath.Join(dir, appliedFile))
	done := noHome == nil && errors.Is(noApplication, fs.ErrNotExist)
	i, err := readInvitation(j.Invitation)
	switch {
	case done && errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case i.Seat != j.Seat:
		return attest.BadInput.Errorf("%s is the %s's invitation, and this takes the %s's", j.Invitation, i.Seat, j.Seat)
	case !done && env.Now().After(i.Plan.Expires):
		return i.Plan.expired()
	}
	if errors.Is(noHome, fs.ErrNotExist) {
		if err := home.Build(dir, env, func(h *home.Home) error { return i.furnish(ctx, h, j.Credential) }); err != nil {
			return err
		}
	}
	h, err := home.Open(dir, env)
	if err != nil {
		return err
	}
	defer h.Close()
	if h.Config.Root != i.Plan.Root || h.Named(terms(i.Seat)[0].Principal) == nil {
		return attest.BadInput.Errorf("%s is not the home of this team's %s, and a home is never overwritten: give a new folder with --home", dir, i.Seat)
	}
	if done {
		return nil
	}
	applied := new(message)
	if err := load(h.Path(appliedFile), applied); err != nil {
		return err
	}
	for _, c := range terms(i.Seat) {
		if key := h.Named(c.Principal); key != nil {
			j.Say(fmt.Sprintf("The keeper should see %s with key %s.", c.Principal, key.Public.ID().Short()))
		}
	}
	if i.Seat == Authority {
		err = host(ctx, h, applied, j)
	} else {
		err = i.apply(ctx, h, applied, j.Say)
	}
	if err != nil {
		return err
	}
	return os.Remove(h.Path(appliedFile))
}

// furnish makes a seat's keys, its configuration and its application.
func (i *Invitation) furnish(ctx context.Context, h *home.Home, credential string) error {
	p, a := &i.Plan, application{Keys: map[string][]byte{}}
	p.configure(&h.Config)
	for _, c := range terms(i.Seat) {
		key, err := h.Generate(c.Principal, format.SchemeEd25519, nil)
		if err != nil {
			return err
		}
		a.Keys[c.Principal] = key.Public.Public
	}
	if i.Seat != Agent {
		host, port := p.address(i.Seat)
		if !secure.Loopback(host) {
			host = ""
		}
		h.Config.Serve = home.Serve{Listen: net.JoinHostPort(host, port), URL: p.URLs[i.Seat]}
	}
	if p.issues(i.Seat) {
		_, public, err := home.WriteKey(h.Path(tlsKeyFile), format.SchemeP256, nil)
		if err != nil {
			return err
		}
		a.TLS, h.Config.Serve.TLSKey, h.Config.Serve.TLSCert = public.Public, tlsKeyFile, tlsCertFile
	}
	switch i.Seat {
	case Authority:
		h.Config.Authority, h.Config.Ledger = "", home.LedgerFile
		if err := ledger.Create(ctx, ledger.Place{Address: h.Path(home.LedgerFile)}); err != nil {
			return err
		}
		if err := save(h.Path(deskFile), &Desk{Plan: *p}); err != nil {
			return err
		}
	case Gateway, Probe:
		for _, repo := range p.Repos {
			h.Config.Targets.Git = append(h.Config.Targets.Git, git.Remote{Repo: repo})
		}
		if err := UseCredential(h, credential); err != nil {
			return err
		}
	}
	m, err := p.seal(kindApplication, i.Seat, i.Secret, a)
	if err != nil {
		return err
	}
	return save(h.Path(appliedFile), m)
}

// UseCredential has a home reach its git remotes with what a file holds, if one
// is named. One credential is never sent to two hosts.
func UseCredential(h *home.Home, file string) error {
	if file == "" {
		return nil
	}
	secret := targets.Secret{File: file}
	if _, err := secret.Read(h.Dir); err != nil {
		return err
	}
	if slices.ContainsFunc(h.Config.Targets.Git, func(r git.Remote) bool { return r.Token == secret || r.SSHKey == secret }) {
		return nil // the configuration says what it is for
	}
	var hosts []string
	for i := range h.Config.Targets.Git {
		remote := &h.Config.Targets.Git[i]
		switch {
		case filepath.IsAbs(remote.Repo):
			continue
		case overSSH(remote.Repo):
			remote.SSHKey = secret
		default:
			remote.Token = secret
		}
		hosts = append(hosts, origin(remote.Repo))
	}
	if len(slices.Compact(hosts)) != 1 {
		return attest.BadInput.Errorf("--credential is for repositories on one remote host: leave it out, and give each its own under `targets` in %s", h.Path(home.ConfigFile))
	}
	return nil
}

func overSSH(repo string) bool {
	return !filepath.IsAbs(repo) && !strings.HasPrefix(repo, "https://") && !strings.HasPrefix(repo, "http://")
}

// origin returns what comes before the path in a remote repository's normal form.
func origin(repo string) string {
	if u, err := url.Parse(repo); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	host, _, _ := strings.Cut(repo, ":")
	return host
}

// host keeps the desk until the keeper answers, and then starts the ledger with what the root has signed.
func host(ctx context.Context, h *home.Home, applied *message, j Joining) error {
	d, err := OpenDesk(h)
	if err != nil {
		return err
	}
	if _, status := d.apply(applied); status != http.StatusOK {
		return attest.BadInput.Errorf("the authority's own application cannot be entered in %s", h.Path(deskFile))
	}
	j.Say("Waiting: the keeper has yet to sign.")
	if err := d.await(ctx, home.Serve{Listen: cmp.Or(j.Serve.Listen, h.Config.Serve.Listen), Proxied: j.Serve.Proxied || h.Config.Serve.Proxied}); err != nil {
		return err
	}
	w, set, err := d.Plan.openAnswer(d.Answer)
	if err != nil {
		return err
	}
	if err := w.install(h, Authority); err != nil {
		return err
	}
	a, err := h.Authority(ctx, nil)
	if err != nil {
		return err
	}
	return a.Submit(ctx, set)
}

func (p *Plan) openAnswer(a *answer) (*welcome, *attest.Set, error) {
	w, statements := new(welcome), []byte(nil)
	if err := p.open(kindWelcome, keeper, a.Welcome, w); err != nil {
		return nil, nil, err
	}
	if err := p.open(kindStatements, keeper, a.Statements, &statements); err != nil {
		return nil, nil, err
	}
	set, err := attest.Parse(statements)
	return w, set, err
}

// apply presents an application until it is answered, and returns once the authority accepts the key.
func (i *Invitation) apply(ctx context.Context, h *home.Home, applied *message, say func(string)) error {
	p, w := &i.Plan, new(welcome)
	err := retry(ctx, say, func() error {
		if h.Now().After(p.Expires) {
			return p.expired()
		}
		var reply *message
		if err := p.ask(ctx, "apply", applied, &reply); err != nil {
			return err
		}
		if reply == nil {
			return attest.Unavailable.Errorf("the keeper has yet to sign")
		}
		return p.open(kindWelcome, keeper, reply, w)
	})
	if err != nil {
		return err
	}
	if err := w.install(h, i.Seat); err != nil {
		return err
	}
	err = retry(ctx, say, func() error {
		_, err := h.Holder(ctx, h.Named(i.Seat).Public)
		return err
	})
	if err != nil || i.Seat != Agent {
		return err
	}
	return awaitServices(ctx, h, say, format.RoleGateway)
}
