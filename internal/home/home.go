// Package home is the folder in which one machine keeps its keys, its
// configuration and, if it is embedded, the ledger.
package home

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/transport/directory"
)

// What a home holds.
const (
	ConfigFile = "config.yaml"
	PolicyFile = "policy.yaml"
	LedgerFile = "ledger.db"
	KeysDir    = "keys"
	memoryFile = "checkpoint.json"
	repliesDir = "replies"
	cacheDir   = "cache"
)

// PassphraseVariable names the variable that may hold the passphrase of a home's keys.
const PassphraseVariable = "COUNTERSIGN_PASSPHRASE" //nolint:gosec // its name, not its value

// Locate returns dir, or if that is empty the folder in which a home is by default.
func Locate(dir string) string { return cmp.Or(dir, os.Getenv("COUNTERSIGN_HOME"), ".countersign") }

// Env is what a home needs of its process.
type Env struct {
	Now func() time.Time
	// Passphrase is called when an encrypted key is first used.
	Passphrase func(path string) ([]byte, error)
	// Secret is the passphrase that the process has without asking anyone.
	Secret []byte
	// ReadOnly keeps the home from renewing certificates and from saving what it sees.
	ReadOnly bool
	// Log takes what drivers note in passing. If it is nil, that is dropped.
	Log *slog.Logger
}

// A Home is an open home. It is safe for concurrent use.
type Home struct {
	Dir    string
	Config Config
	Env
	*Keyring

	mu        sync.Mutex
	ledger    *ledger.Ledger
	authority *authority.Authority
	targets   *mux.Mux
	http      *http.Client
	outside   []*outsideKey
	believed  format.Time // the clock, when this process last found it credible

	followed    *directory.Cache // what each of its directories starts from
	directories sync.Map         // by key: see [Home.share]
}

// Open reads a home's configuration and public keys.
func Open(dir string, env Env) (_ *Home, err error) {
	h := &Home{Env: env}
	if h.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if h.Config, err = readConfig(h.Path(ConfigFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, attest.BadInput.Errorf("there is no home at %s: run `countersign init` or `join`, or set COUNTERSIGN_HOME", dir)
	} else if err != nil {
		return nil, err
	}
	h.followed = h.cache("directory")
	h.Keyring, err = OpenKeyring(h.Path(KeysDir), env.Passphrase)
	return h, err
}

// Path returns a name in the home. An absolute one is left as it is.
func (h *Home) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Dir, name)
}

func (h *Home) cache(name string) *directory.Cache {
	return directory.NewCache(filepath.Join(h.Path(cacheDir), name))
}

// Close stops the servers that were launched, and closes the ledger if it was opened.
func (h *Home) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.targets != nil {
		h.targets.Close()
	}
	if h.ledger == nil {
		return nil
	}
	return h.ledger.Close()
}

// Embedded opens the ledger, and returns the authority over it.
func (h *Home) Embedded(ctx context.Context) (_ *authority.Authority, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.authority != nil {
		return h.authority, nil
	}
	place, err := h.ledgerAt(h.Config.Ledger)
	if err != nil {
		return nil, err
	}
	witnesses, err := h.witnesses()
	if err != nil {
		return nil, err
	}
	if h.ledger, err = ledger.Open(ctx, place); err != nil {
		return nil, err
	}
	h.authority = authority.New(authority.Config{Root: h.Config.Root, Ledger: h.ledger, Keys: h.Signers, Cache: h.cache("authority"), Witnesses: witnesses, Now: h.Now})
	return h.authority, nil
}

// Authority returns the authority as the holder of a key sees it. With a nil
// key, the caller is whoever has this home.
func (h *Home) Authority(ctx context.Context, key attest.Signer) (api.Authority, error) {
	if h.Joined() {
		c, err := h.Dial(h.Config.Authority, "", key)
		return remote.Authority(c), err
	}
	a, err := h.Embedded(ctx)
	switch {
	case err != nil:
		return nil, err
	case key == nil:
		return a.Local(), nil
	}
	return a.As(key.KeyID()), nil
}

// Client is [Home.Authority] with the checks of package client.
func (h *Home) Client(ctx context.Context, key attest.Signer) (*client.Client, error) {
	a, err := h.Authority(ctx, key)
	if err != nil {
		return nil, err
	}
	c := client.New(h.Config.Root, a, h.Now)
	c.Kinds = mux.Kinds()
	h.remembering(c.Directory)
	if key != nil {
		if shared, ok := h.directories.Load(key.KeyID()); ok {
			c.Directory = shared.(*directory.Directory)
		}
	}
	return c, nil
}

// A sharing authority comes with the directory that follows its journal.
type sharing struct {
	api.Authority
	directory *directory.Directory
}

// Directory implements [directory.Sharer].
func (s sharing) Directory() *directory.Directory { return s.directory }

// share returns an authority with the one directory that all of this process uses for a gateway's or a probe's key.
func (h *Home) share(key attest.Signer, a api.Authority, keeping directory.Keeping) sharing {
	d, _ := h.directories.LoadOrStore(key.KeyID(), directory.New(h.Config.Root, a, h.Now).Remember(h.Memory().Journal(), keeping).StartFrom(h.followed))
	return sharing{a, d.(*directory.Directory)}
}

// remembering has a directory share the home's memory of the newest journal.
func (h *Home) remembering(d *directory.Directory) *directory.Directory {
	d.StartFrom(h.followed)
	if h.ReadOnly {
		return d.Remember(h.Memory().Journal(), directory.Consult)
	}
	return d.Remember(h.Memory().Journal(), directory.Try)
}

// Ceremony begins a ceremony on what is published now.
func (h *Home) Ceremony(ctx context.Context) (*ceremony.Ceremony, error) {
	a, err := h.Authority(ctx, nil)
	if err != nil {
		return nil, err
	}
	state, err := a.Roster(ctx)
	if err != nil {
		return nil, err
	}
	return h.ceremonyOn(state)
}

// Excerpt begins a ceremony that knows only of some keys, and of no binding.
// Its cost does not grow with the journal.
func (h *Home) Excerpt(ctx context.Context, concern api.Concern) (*ceremony.Ceremony, error) {
	a, err := h.Authority(ctx, nil)
	if err != nil {
		return nil, err
	}
	state, err := a.Excerpt(ctx, &concern)
	if err != nil {
		return nil, err
	}
	return h.ceremonyOn(state)
}

func (h *Home) ceremonyOn(state *api.Roster) (*ceremony.Ceremony, error) {
	if state.Tip.Length == 0 {
		return nil, attest.BadInput.Errorf("the root is not published yet: have its holders `countersign root sign` the file that init wrote, then `countersign root submit` it")
	}
	c, err := ceremony.New(h.Config.Root, state)
	if err != nil {
		return nil, err
	}
	c.Sight = func(id attest.ID) format.Custody { return h.sight(c, id) }
	c.Attended = h.attended(c.Root)
	return c, nil
}

// Enact signs a ceremony's statements with the root keys in the home. It
// submits them if that is enough, and otherwise returns what is lacking.
func (h *Home) Enact(ctx context.Context, set *attest.Set) ([]ceremony.Need, error) {
	needs, err := ceremony.Sign(set, h.Signer)
	if err != nil || len(needs) > 0 {
		return needs, err
	}
	a, err := h.Authority(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := a.Submit(ctx, set); err != nil {
		return nil, err
	}
	if len(signed.OfKind(set, format.KindChange)) > 0 {
		h.NoteJournal(ctx)
	}
	return nil, nil
}

// Renew certifies again the keys that are due, if the home can sign as the root
// without asking. If it cannot, the error says when the first of them ends.
func (h *Home) Renew(ctx context.Context) error {
	if h.ReadOnly {
		return nil
	}
	if h.Joined() { // asked without a key, since most homes have no need to go on
		if root, err := h.RemoteRoot(ctx); err != nil || !h.HoldsRoot(root) {
			return err
		}
	}
	concern := api.Concern{Due: ceremony.RenewedLives()}
	if h.Joined() {
		concern.Keys = h.KeyIDs() // how the root's keys are kept depends on what lies beside them
	}
	c, err := h.Excerpt(ctx, concern)
	if err != nil || c.State.Frozen != "" {
		return err
	}
	if !h.HoldsRoot(c.Root) || h.rootInKMS(c.Root) || c.Attended && len(h.Secret) == 0 {
		return lapsing(c)
	}
	if err := h.checkClock(c); err != nil {
		return err
	}
	for _, held := range c.Due() {
		if err := c.Renew(held, time.Time{}, 0); err != nil {
			return err
		}
	}
	if len(c.Drafts()) > 0 {
		_, err = h.Enact(ctx, c.Set())
	}
	return err
}

// Tend is [Home.Renew] for a caller with other work, which only an authority that is out of reach stops.
func (h *Home) Tend(ctx context.Context, warn func(message string)) error {
	err := h.Renew(ctx)
	if attest.ReasonOf(err) == attest.Unavailable {
		return err
	}
	if err != nil {
		warn("warning: no certificate was renewed: " + err.Error())
	}
	return nil
}

// maxStep is how far the clock may move between two looks of one process. A
// process that has been running knows that the home was not idle.
const maxStep = 7 * 24 * time.Hour

// checkClock refuses to renew by a clock that may have jumped.
func (h *Home) checkClock(c *ceremony.Ceremony) error {
	if err := c.CheckClock(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.believed != 0 && c.State.Time > max(h.believed, c.State.Last).Add(maxStep) && len(c.Due()) > 0 {
		return c.DoubtClock()
	}
	h.believed = c.State.Time
	return nil
}
