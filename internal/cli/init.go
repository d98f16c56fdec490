package cli

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/targets/git"
)

type initOptions struct {
	home.Founding
	approvers, repos, rootKeys []string
	references                 []string
	encrypt                    func(byDefault bool) bool
}

func (a *app) initCommand() *cobra.Command {
	var o initOptions
	c := shell.Command("init", "Make a home: a root, role keys, a ledger and a starter policy",
		`countersign init --approver alice --approver bob=bob.pub --threshold 2 --repo git@example.com:team/app.git`,
		0, 0, func([]string) error { return a.init(o) })
	f := c.Flags()
	f.StringArrayVar(&o.approvers, "approver", nil, "an approver, as `NAME[=PUBKEY]`; with no public key or KMS reference, one is generated")
	f.StringArrayVar(&o.references, "kms", nil, "use a key in a KMS, as `NAME=REFERENCE`, for agent, issuer, attestor, gateway, probe, journal or doctrine")
	f.IntVar(&o.Threshold, "threshold", 1, "how many approvers must sign a merge")
	f.StringArrayVar(&o.repos, "repo", nil, "a repository in which to admit merges, as a path or `URL`")
	f.BoolVar(&o.Queue, "queue", false, "merge through a queue, so that an approval outlasts other merges")
	f.StringArrayVar(&o.rootKeys, "root-key", nil, "a public key `file` of the root, whose private half stays elsewhere, or a KMS reference")
	f.IntVar(&o.RootThreshold, "root-threshold", 1, "how many of the root's keys must sign")
	o.encrypt = encryptFlag(c, "put a passphrase on the root's and the approvers' generated keys (default true at a terminal)")
	schemeFlag(c, &o.Scheme)
	ledgerFlag(c, &o.Ledger, "(default ledger.db in the home)")
	return c
}

func (a *app) init(o initOptions) (err error) {
	if err := o.read(a); err != nil {
		return err
	}
	protect := o.Generates() && o.encrypt(a.terminal() != nil)
	if protect && a.Passphrase == "" && a.terminal() != nil {
		a.Say("Choose a passphrase for the root's and the approvers' keys. To use their SSH keys instead, give --root-key and --approver NAME=PUBKEY.")
	}
	if o.Passphrase, err = a.newPassphrase(protect); err != nil {
		return err
	}
	h, needs, err := home.Create(a.ctx, a.homePath(), o.Founding, a.homeEnv())
	if err != nil {
		return err
	}
	a.opened = h
	if len(o.InKMS)+len(o.RootInKMS) > 0 {
		a.Say("Some keys stay in a KMS, which alone decides who may sign with them. The home has only their references and public halves.")
	}
	if (protect || !o.Generates()) && len(o.InKMS)+len(o.RootInKMS) > 0 {
		a.Say("Made a home in %s. Whoever can read that folder holds every role whose key is in it with no passphrase.", h.Dir)
	} else if protect || !o.Generates() {
		a.Say("Made a home in %s. Whoever can read that folder holds every role but the root's and the approvers'.", h.Dir)
	} else {
		a.Say("Made a home in %s. Whoever can read that folder holds every role whose key is in it.", h.Dir)
		a.Say("Its evidence will say shared custody, and it serves no agent until you run `countersign key protect`.")
	}
	if len(o.Approvers) == 0 {
		a.Say("It has no approver yet: add one with `countersign key new NAME --role approver`.")
	}
	if len(o.Repos) == 0 {
		a.Say("Its policy admits nothing yet: edit %s, then run `countersign policy publish`.", h.Path(home.PolicyFile))
	}
	a.Say("Give the root's fingerprint to whoever will check your evidence.")
	if err := a.Result(map[string]any{"root": h.Config.Root, "home": h.Dir}, string(h.Config.Root)); err != nil {
		return err
	}
	return awaiting(needs, h.Path(home.CeremonyFile))
}

func (o *initOptions) read(a *app) (err error) {
	o.InKMS = map[string]*kms.Key{}
	for _, text := range o.approvers {
		name, public, given := strings.Cut(text, "=")
		approver := home.Approver{Name: name}
		if kms.IsReference(public) {
			o.references = append(o.references, text)
		} else if given {
			key, err := readPublicKey(public)
			if err != nil {
				return err
			}
			approver.Key = &key
		}
		o.Approvers = append(o.Approvers, approver)
	}
	for _, text := range o.repos {
		repo, err := git.Normalize(text)
		if err != nil {
			return err
		}
		if !slices.Contains(o.Repos, repo) {
			o.Repos = append(o.Repos, repo)
		}
	}
	for _, text := range o.references {
		name, reference, _ := strings.Cut(text, "=")
		if o.InKMS[name] != nil || slices.ContainsFunc(o.Approvers, func(a home.Approver) bool { return a.Name == name && a.Key != nil }) {
			return attest.BadInput.Errorf("%.80q is given two keys", name)
		}
		if o.InKMS[name], err = a.fetchKey(reference); err != nil {
			return err
		}
	}
	o.RootKeys, o.RootInKMS, err = a.readPublicKeys(o.rootKeys...)
	return err
}

// readPublicKey reads a file, or a key that was pasted in its place.
func readPublicKey(text string) (format.Key, error) {
	if key, err := keyfile.ParsePublic([]byte(text)); err == nil {
		return key, nil
	}
	if der, err := base64.StdEncoding.DecodeString(text); err == nil { // as join prints it
		if public, err := (format.Key{Public: der}).Parse(); err == nil {
			return format.NewKey(public)
		}
	}
	return keyfile.ReadPublic(text)
}
