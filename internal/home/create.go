package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/text/textfile"
)

// CeremonyFile is where [Create] leaves the drafts, if the root's keys are elsewhere.
const CeremonyFile = "ceremony.jsonl"

// A Founding is what a new embedded home starts with.
type Founding struct {
	Approvers []Approver
	Threshold int
	Repos     []string // in their normal form
	Queue     bool     // whether merges go through a queue
	Ledger    string   // its address; by default, LedgerFile

	RootKeys      []format.Key        // by default, one is generated
	RootInKMS     []*kms.Key          // those of them to pin in the home
	InKMS         map[string]*kms.Key // by principal, the keys to pin and not to generate
	RootThreshold int
	Scheme        string // of the keys that are generated
	Passphrase    []byte // for the root's key and the approvers'
}

// An Approver is a person, with their key unless one is to be generated.
type Approver struct {
	Name string
	Key  *format.Key
}

// Certificate returns the terms on which an approver starts.
func (a Approver) Certificate() format.Certificate {
	return format.Certificate{Principal: a.Name, Role: format.RoleApprover, Human: true, Owners: []string{format.Default}}
}

// Staff are the keys that a deployment needs besides its approvers'.
var Staff = []format.Certificate{
	{Principal: DefaultActor, Role: format.RoleActor, Profile: format.Default},
	{Principal: "issuer", Role: format.RoleIssuer},
	{Principal: "attestor", Role: format.RoleAttestor},
	{Principal: "gateway", Role: format.RoleGateway},
	{Principal: "probe", Role: format.RoleProbe},
	{Principal: "journal", Role: format.RoleRevocation},
	{Principal: api.Doctrine, Role: format.RoleApprover, Owners: []string{gate.EveryOwner}},
}

// Generates reports whether a key of the root or of an approver is to be made in the home.
func (f *Founding) Generates() bool {
	return len(f.RootKeys) == 0 || slices.ContainsFunc(f.Approvers, func(a Approver) bool { return a.Key == nil && f.InKMS[a.Name] == nil })
}

// Check refuses names that clash, and a threshold that cannot be met.
func (f *Founding) Check() error {
	taken := []string{"root"}
	for _, c := range Staff {
		taken = append(taken, c.Principal)
	}
	for _, a := range f.Approvers {
		if slices.Contains(taken, a.Name) {
			return attest.BadInput.Errorf("the name %s is given twice, or is one of Countersign's own keys: choose another", a.Name)
		}
		if err := CheckName(a.Name); err != nil {
			return err
		}
		taken = append(taken, a.Name)
	}
	for name := range f.InKMS {
		if !slices.Contains(taken[1:], name) {
			return attest.BadInput.Errorf("no key is called %.80q: choose among %s, or give the root's with --root-key", name, strings.Join(taken[1:], ", "))
		}
	}
	if f.Threshold < 1 || f.Threshold > max(len(f.Approvers), 1) {
		return attest.BadInput.Errorf("a threshold of %d cannot be met by %d approvers", f.Threshold, len(f.Approvers))
	}
	return nil
}

// Create makes an embedded home. If it fails it leaves nothing of its own
// behind. If the root's keys are not in it, it returns what they must sign.
func Create(ctx context.Context, dir string, f Founding, env Env) (h *Home, needs []ceremony.Need, err error) {
	if err := f.Check(); err != nil {
		return nil, nil, err
	}
	err = Build(dir, env, func(building *Home) error {
		h = building
		needs, err = h.found(ctx, f)
		return err
	})
	return h, needs, err
}

// Build makes a home in an empty or missing folder. Once fill has set its
// configuration, that is written, which is what makes the folder a home.
func Build(dir string, env Env, fill func(*Home) error) (err error) {
	h := &Home{Env: env, Config: Config{Version: configVersion}}
	if h.Dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	h.followed = h.cache("directory")
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(h.Dir)
	if err == nil && len(entries) == 0 {
		err = os.Mkdir(h.Path(KeysDir), 0o700) // of two at once, one gets this
	}
	if len(entries) > 0 || errors.Is(err, fs.ErrExist) {
		return attest.BadInput.Errorf("%s is not empty, and a home is never overwritten: use it as it is, or set COUNTERSIGN_HOME to a new folder", dir)
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			h.Close()
			made, _ := os.ReadDir(h.Dir)
			for _, entry := range made {
				os.RemoveAll(h.Path(entry.Name()))
			}
		}
	}()
	if err := textfile.Create(h.Path(".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	if h.Keyring, err = OpenKeyring(h.Path(KeysDir), env.Passphrase); err != nil {
		return err
	}
	if err := fill(h); err != nil {
		return err
	}
	config, err := encodeYAML(h.Config)
	if err != nil {
		return err
	}
	return textfile.Create(h.Path(ConfigFile), config, 0o600)
}

func (h *Home) found(ctx context.Context, f Founding) ([]ceremony.Need, error) {
	if len(f.RootKeys) == 0 {
		root, err := h.Generate("root", f.Scheme, f.Passphrase)
		if err != nil {
			return nil, err
		}
		f.RootKeys = []format.Key{root.Public}
	}
	if err := h.PinRoot("root", f.RootInKMS); err != nil {
		return nil, err
	}
	c, err := ceremony.Found(f.RootKeys, cmp.Or(f.RootThreshold, 1), h.Now(), func(id attest.ID) format.Custody { return h.sight(nil, id) })
	if err != nil {
		return nil, err
	}
	c.Attended = h.attended(c.Root)
	if err := h.certifyFounders(c, f); err != nil {
		return nil, err
	}
	if err := h.WriteStarter(f); err != nil {
		return nil, err
	}
	if err := h.DraftStarter(c); err != nil {
		return nil, err
	}
	h.Config.Root, h.Config.Ledger = c.Fingerprint(), cmp.Or(f.Ledger, LedgerFile)
	for _, repo := range f.Repos {
		h.Config.Targets.Git = append(h.Config.Targets.Git, git.Remote{Repo: repo})
	}
	place, err := h.ledgerAt(h.Config.Ledger)
	if err != nil {
		return nil, err
	}
	if err := ledger.Create(ctx, place); err != nil {
		return nil, err
	}
	set := c.Set()
	needs, err := h.Enact(ctx, set)
	if len(needs) > 0 {
		err = textfile.Create(h.Path(CeremonyFile), set.Bytes(), 0o644)
	}
	return needs, err
}

func (h *Home) certifyFounders(c *ceremony.Ceremony, f Founding) error {
	certify := func(cert format.Certificate, key *format.Key, passphrase []byte) error {
		if remote := f.InKMS[cert.Principal]; remote != nil {
			if _, err := h.Pin(cert.Principal, remote); err != nil {
				return err
			}
			key = &remote.Public
		}
		if key == nil {
			generated, err := h.Generate(cert.Principal, f.Scheme, passphrase)
			if err != nil {
				return err
			}
			key = &generated.Public
		}
		cert.Key = *key
		until, life := c.Term(cert.Role)
		return c.Cover(cert, h.Now(), until, life)
	}
	for _, cert := range Staff {
		if err := certify(cert, nil, nil); err != nil {
			return err
		}
	}
	for _, a := range f.Approvers {
		if err := certify(a.Certificate(), a.Key, f.Passphrase); err != nil {
			return err
		}
	}
	return nil
}

// WriteStarter saves a new home's policy.
func (h *Home) WriteStarter(f Founding) error {
	starter := policy.Starter
	if f.Queue {
		starter = policy.QueueStarter
	}
	return textfile.Create(h.Path(PolicyFile), starter(f.Repos, f.Threshold), 0o644)
}

// DraftStarter adds the home's policy to the first ceremony.
func (h *Home) DraftStarter(c *ceremony.Ceremony) error {
	p, err := policy.Load(mux.Kinds(), h.Path(PolicyFile))
	if err != nil {
		return err
	}
	bindings, err := p.Compile()
	if err != nil {
		return fmt.Errorf("the starter policy: %w", err)
	}
	return c.Publish(bindings, nil, "init")
}
