package team

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/text/textfile"
)

// keeperFile is in the keeper's home until the team is up. Without it no invitation is honoured.
const keeperFile = "team-setup.json"

// A Keeper is the root's home while its team is being set up.
type Keeper struct {
	Plan      Plan            `json:"plan"`
	Out       string          `json:"out"` // the folder of what is handed out
	Root      []byte          `json:"root"`
	Secret    []byte          `json:"secret"` // signs the answer
	Approvers []home.Approver `json:"approvers"`
	// Applications holds the first that was seen for each seat, and no other is ever signed.
	Applications map[string]*message `json:"applications"`
	Answer       *answer             `json:"answer,omitempty"`

	Home *home.Home `json:"-"`
}

// Check refuses a founding and a plan that cannot become a team.
func Check(f home.Founding, p Plan) error {
	if len(f.Approvers) == 0 || len(f.Repos) == 0 {
		return attest.BadInput.Errorf("a team starts with at least one --approver NAME=PUBKEY and one --repo")
	}
	holders := map[attest.ID]string{}
	for _, a := range f.Approvers {
		if a.Key == nil {
			return attest.BadInput.Errorf("an approver's key is not made here: give %.80q's public key as NAME=PUBKEY, such as the id_ed25519.pub that ssh-keygen makes", a.Name)
		}
		if other, taken := holders[a.Key.ID()]; taken {
			return attest.KeyReused.Errorf("%.80q and %.80q are given the same key", other, a.Name)
		}
		holders[a.Key.ID()] = a.Name
	}
	if err := f.Check(); err != nil {
		return err
	}
	return p.checkURLs()
}

// Found makes the keeper's home, with the root and the policy, and a new folder
// with what the seats need. Of the plan it takes the URLs and the choice of TLS.
// If it fails it leaves nothing behind.
func Found(dir, out string, f home.Founding, p Plan, env home.Env) (k *Keeper, err error) {
	if err := Check(f, p); err != nil {
		return nil, err
	}
	if len(f.Passphrase) == 0 {
		return nil, attest.BadInput.Errorf("a team's root needs a passphrase")
	}
	k = &Keeper{Plan: p, Approvers: f.Approvers, Applications: map[string]*message{}}
	if k.Out, err = filepath.Abs(out); err != nil {
		return nil, err
	}
	if abs, err := filepath.Abs(dir); err != nil || strings.HasPrefix(abs+string(filepath.Separator), k.Out+string(filepath.Separator)) {
		return nil, attest.BadInput.Errorf("%s is handed out, so the root's home cannot be in it: give another --home", out)
	}
	if err := os.Mkdir(k.Out, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, attest.BadInput.Errorf("%s exists: name a new folder with --out, or carry on with `countersign team resume`", out)
	} else if err != nil {
		return nil, err
	}
	if err := home.Build(dir, env, func(h *home.Home) error { return k.found(h, f) }); err != nil {
		return nil, errors.Join(err, os.RemoveAll(k.Out))
	}
	return k, nil
}

func (k *Keeper) found(h *home.Home, f home.Founding) error {
	k.Home = h
	root, err := h.Generate("root", f.Scheme, f.Passphrase)
	if err != nil {
		return err
	}
	c, err := ceremony.Found([]format.Key{root.Public}, 1, h.Now(), k.sight)
	if err != nil {
		return err
	}
	set := c.Set()
	if _, err := ceremony.Sign(set, h.Signer); err != nil {
		return err
	}
	p, secrets := &k.Plan, map[string][]byte{}
	p.Root, p.Repos, p.Expires, p.Signers = c.Fingerprint(), f.Repos, h.Now().Add(Life).UTC().Truncate(time.Second), map[string]ed25519.PublicKey{}
	for _, name := range append([]string{keeper}, seats...) {
		public, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return err
		}
		p.Signers[name], secrets[name] = public, private.Seed()
	}
	k.Root, k.Secret = set.Bytes(), secrets[keeper]
	p.configure(&h.Config)
	for _, seat := range seats {
		if err := save(filepath.Join(k.Out, seat+".invite"), Invitation{invitationVersion, seat, secrets[seat], *p}); err != nil {
			return err
		}
	}
	if err := p.writeDeployment(k.Out); err != nil {
		return err
	}
	if err := h.WriteStarter(f); err != nil {
		return err
	}
	return k.save()
}

// sight says how a key is kept. The only one here is the root's, under a passphrase.
func (k *Keeper) sight(id attest.ID) format.Custody {
	if k.Home.WithID(id) == nil {
		return ""
	}
	return format.CustodyProtected
}

func (k *Keeper) save() error { return save(k.Home.Path(keeperFile), k) }

// Resume returns the keeper of a set-up that was stopped.
func Resume(h *home.Home) (*Keeper, error) {
	k := &Keeper{Home: h}
	err := load(h.Path(keeperFile), k)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, attest.BadInput.Errorf("no team is being set up from %s: either it is done, or this is not the keeper's home", h.Dir)
	}
	return k, err
}

// Finish waits for every seat, has the root sign what confirm accepts, and
// returns once the authority has published it and the other services are up.
func (k *Keeper) Finish(ctx context.Context, confirm func(*attest.Set) error, say func(string)) error {
	if k.Answer == nil {
		if err := k.sign(ctx, confirm, say); err != nil {
			return err
		}
	}
	w, set, err := k.Plan.openAnswer(k.Answer)
	if err != nil {
		return err
	}
	if err := w.install(k.Home, keeper); err != nil {
		return err
	}
	// The desk's reply proves nothing, so the statements go again by the ordinary way.
	err = retry(ctx, say, func() error {
		if err := k.Plan.ask(ctx, "answer", k.Answer, new(any)); err != nil && attest.ReasonOf(err) != attest.Unavailable {
			return err
		}
		_, err := k.Home.Enact(ctx, set)
		return err
	})
	if err != nil {
		return err
	}
	for _, a := range k.Approvers {
		if err := k.writeApprover(a, w); err != nil {
			return err
		}
	}
	if err := awaitServices(ctx, k.Home, say, format.RoleGateway, format.RoleProbe); err != nil {
		return err
	}
	return os.Remove(k.Home.Path(keeperFile))
}

func (k *Keeper) sign(ctx context.Context, confirm func(*attest.Set) error, say func(string)) error {
	gather := func() error { return k.gather(ctx) }
	if err := retry(ctx, say, gather); err != nil {
		return err
	}
	applications := map[string]*application{}
	for _, seat := range seats {
		applications[seat] = new(application)
		if err := k.Plan.open(kindApplication, seat, k.Applications[seat], applications[seat]); err != nil {
			return err
		}
	}
	set, err := k.draft(applications)
	if err != nil {
		return err
	}
	w, err := k.Plan.issue(applications, k.Home.Now())
	if err != nil {
		return err
	}
	if err := confirm(set); err != nil {
		return err
	}
	// A seat may have been contested while the keeper read.
	if err := retry(ctx, say, gather); err != nil {
		return err
	}
	if needs, err := ceremony.Sign(set, k.Home.Signer); err != nil {
		return err
	} else if len(needs) > 0 {
		return attest.BadInput.Errorf("the root's key is no longer in %s", k.Home.Path(home.KeysDir))
	}
	k.Answer = new(answer)
	if k.Answer.Welcome, err = k.Plan.seal(kindWelcome, keeper, k.Secret, w); err != nil {
		return err
	}
	if k.Answer.Statements, err = k.Plan.seal(kindStatements, keeper, k.Secret, set.Bytes()); err != nil {
		return err
	}
	return k.save()
}

// gather takes in what lies at the desk, and is [attest.Unavailable] until every seat has applied.
func (k *Keeper) gather(ctx context.Context) error {
	if k.Home.Now().After(k.Plan.Expires) {
		return k.Plan.expired()
	}
	var all map[string][]*message
	if err := k.Plan.ask(ctx, "applications", nil, &all); err != nil {
		return err
	}
	var absent []string
	for _, seat := range seats {
		for _, m := range all[seat] {
			if err := k.note(seat, m); err != nil {
				return err
			}
		}
		if k.Applications[seat] == nil {
			absent = append(absent, seat)
		}
	}
	if len(absent) > 0 {
		return attest.Unavailable.Errorf("no key yet from %s", strings.Join(absent, ", "))
	}
	return nil
}

func (k *Keeper) note(seat string, m *message) error {
	if err := k.Plan.open(kindApplication, seat, m, new(application)); err != nil {
		return err
	}
	first := k.Applications[seat]
	if first == nil {
		k.Applications[seat] = m
		return k.save()
	}
	if !bytes.Equal(first.Body, m.Body) {
		return attest.Forbidden.Errorf("nothing was certified: the %s's invitation was used with two different keys, so someone else may have read it. Start again with `countersign team init`, in new homes", seat)
	}
	return nil
}

// draft returns the root, every certificate and the policy.
func (k *Keeper) draft(applications map[string]*application) (*attest.Set, error) {
	root, err := attest.Parse(k.Root)
	if err != nil {
		return nil, err
	}
	now := k.Home.Now()
	c, err := ceremony.New(k.Plan.Root, &api.Roster{Statements: root, Time: format.At(now)})
	if err != nil {
		return nil, err
	}
	c.Sight, c.Attended = k.sight, true
	var all []format.Certificate
	for _, seat := range seats {
		for _, cert := range terms(seat) {
			public, err := x509.ParsePKIXPublicKey(applications[seat].Keys[cert.Principal])
			if err == nil {
				cert.Key, err = format.NewKey(public)
			}
			if err != nil {
				return nil, attest.BadInput.Errorf("the %s presented no usable key for %s", seat, cert.Principal)
			}
			all = append(all, cert)
		}
	}
	for _, a := range k.Approvers {
		cert := a.Certificate()
		cert.Key = *a.Key
		all = append(all, cert)
	}
	holders := map[attest.ID]string{c.Root.Keys[0].ID(): "the root"}
	for _, cert := range all {
		if other, taken := holders[cert.Key.ID()]; taken {
			return nil, attest.KeyReused.Errorf("nothing was certified: %s and %s have the same key", other, cert.Principal)
		}
		holders[cert.Key.ID()] = cert.Principal
		until, life := c.Term(cert.Role)
		if err := c.Cover(cert, now, until, life); err != nil {
			return nil, err
		}
	}
	if err := k.Home.DraftStarter(c); err != nil {
		return nil, err
	}
	return c.Set(), nil
}

// ApproversDir is the folder, among what is handed out, with a home for each approver.
const ApproversDir = "approvers"

// writeApprover makes a home that holds no secret, and signs through ssh-agent or with --key.
func (k *Keeper) writeApprover(a home.Approver, w *welcome) error {
	dir := filepath.Join(k.Out, ApproversDir, a.Name)
	if _, err := os.Stat(filepath.Join(dir, home.ConfigFile)); err == nil {
		return nil
	}
	public, err := keyfile.MarshalPublic(*a.Key)
	if err != nil {
		return err
	}
	return home.Build(dir, k.Home.Env, func(h *home.Home) error {
		k.Plan.configure(&h.Config)
		h.Config.Key = a.Name + ".pub"
		if err := textfile.Create(h.Path(h.Config.Key), public, 0o644); err != nil {
			return err
		}
		return w.install(h, "")
	})
}
