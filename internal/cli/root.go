package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/text/visible"
)

func (a *app) rootKeyCommand() *cobra.Command {
	return group("root", "Sign with the root, offline if need be, and rotate it", a.rootSignCommand(), a.rootSubmitCommand(), a.rootRotateCommand())
}

func draftsFlag(c *cobra.Command) *string {
	return c.Flags().StringP("output", "o", "", "where to write the drafts if the root's keys are not all here (default a new `file` named ceremony-ID.jsonl)")
}

// ceremony drafts statements for the root, and publishes them if the home
// holds enough of its keys. If not, it writes them to a file and waits.
func (a *app) ceremony(file string, draft func(*home.Home, *ceremony.Ceremony) error) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	if err := a.Writable(file); err != nil {
		return err
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil {
		return err
	}
	if err := draft(h, c); err != nil {
		return err
	}
	return a.enact(file, h, c, func() error {
		return a.Result(ceremonyView(c.Drafts(), nil, ""), describeStatements(c.Drafts(), false))
	})
}

// enact is the second half of [app.ceremony]. It calls done once the drafts are published.
func (a *app) enact(file string, h *home.Home, c *ceremony.Ceremony, done func() error) (err error) {
	set := c.Set()
	var needs []ceremony.Need
	if len(c.Drafts()) == 0 {
		a.Say("There is nothing to change.")
	} else if needs, err = h.Enact(a.ctx, set); err != nil {
		return err
	}
	if len(needs) == 0 {
		return done()
	}
	set.Add(c.Background()...)
	if file == "" {
		file = "ceremony-" + c.Drafts()[0].ID().Short() + ".jsonl"
		err = textfile.Create(file, set.Bytes(), 0o644)
	} else {
		err = a.Write(file, set.Bytes())
	}
	if err == nil && file != "-" {
		err = a.Result(ceremonyView(c.Drafts(), needs, file), file)
	}
	if err != nil {
		return err
	}
	return awaiting(needs, file)
}

func ceremonyView(statements []*attest.Envelope, needs []ceremony.Need, file string) any {
	type statement struct {
		ID   attest.ID   `json:"id"`
		Kind format.Kind `json:"kind"`
	}
	v := struct {
		Statements []statement `json:"statements"`
		Missing    int64       `json:"missingSignatures"`
		File       string      `json:"file,omitempty"`
	}{Missing: missing(needs), File: file}
	for _, e := range statements {
		v.Statements = append(v.Statements, statement{e.ID(), format.KindOf(e)})
	}
	return v
}

func missing(needs []ceremony.Need) (most int64) {
	for _, n := range needs {
		most = max(most, n.Missing)
	}
	return most
}

// awaiting says what a ceremony waits for, or returns nil if it waits for nothing.
func awaiting(needs []ceremony.Need, file string) error {
	if len(needs) == 0 {
		return nil
	}
	var keys []string
	for _, n := range needs {
		for _, k := range n.Keys {
			keys = append(keys, k.ID().Short())
		}
	}
	return &attest.Error{Reason: attest.ApprovalMissing, Waiting: true, Message: fmt.Sprintf(
		"it needs at least %d more of the root's keys (%s): have their holders run `countersign root sign %s --key FILE`, then run `countersign root submit %[3]s`",
		missing(needs), strings.Join(slices.Compact(slices.Sorted(slices.Values(keys))), ", "), file)}
}

func (a *app) rootSignCommand() *cobra.Command {
	var keyFiles []string
	var yes bool
	c := shell.Command("sign FILE", "Read a file of drafts and add a root key's signature to it; needs no home",
		"countersign root sign quarter.jsonl --key /media/token/root-1.key", 1, 1, func(args []string) error { return a.rootSign(args[0], keyFiles, yes) })
	c.Flags().StringArrayVar(&keyFiles, "key", nil, "a private key `file` of the root, the public half of one in ssh-agent, or a KMS reference (default the home's)")
	c.Flags().BoolVarP(&yes, "yes", "y", false, "sign without being asked")
	return c
}

func (a *app) rootSign(file string, keyFiles []string, yes bool) error {
	set, err := a.ReadSet(file)
	if err != nil {
		return err
	}
	needs, err := ceremony.Needs(set)
	if err != nil {
		return err
	}
	signers, err := a.rootSigners(keyFiles, needs)
	if err != nil {
		return err
	}
	var drafts []*attest.Envelope
	for _, n := range needs {
		if !slices.Contains(drafts, n.Statement) {
			drafts = append(drafts, n.Statement)
		}
	}
	if len(needs) > 0 {
		if len(signers) == 0 {
			return attest.Forbidden.Errorf("that key is not one of the root's, or has signed already; %v", awaiting(needs, file))
		}
		a.Say("%s", describeStatements(drafts, true)+a.describePolicyDrafts(set, drafts))
		if !yes {
			if err := a.confirm("Sign all of this as the root?"); err != nil {
				return err
			}
		}
		if needs, err = ceremony.Sign(set, func(k format.Key) attest.Signer { return signers[k.ID()] }); err != nil {
			return err
		}
	}
	if err := a.Write(file, set.Bytes()); err != nil || file == "-" {
		return err
	}
	if err := awaiting(needs, file); err != nil {
		a.Say("Signed; %v.", err)
	} else {
		a.Say("It is fully signed: run `countersign root submit %s`.", file)
	}
	return a.Result(ceremonyView(drafts, needs, file), "")
}

// rootSigners returns those of the keys at hand that a ceremony needs.
func (a *app) rootSigners(keyFiles []string, needs []ceremony.Need) (map[attest.ID]attest.Signer, error) {
	wanted, signers := map[attest.ID]format.Key{}, map[attest.ID]attest.Signer{}
	for _, n := range needs {
		for _, k := range n.Keys {
			wanted[k.ID()] = k
		}
	}
	for _, path := range keyFiles {
		id, signerFor, err := home.LoadKey(path, a.passphrase)
		if key, ok := wanted[id]; ok && err == nil {
			signers[id], err = signerFor(key)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(keyFiles) > 0 {
		return signers, nil
	}
	h, err := a.homeAsItIs()
	if err != nil {
		return nil, fmt.Errorf("%w, or give the root's key with --key", err)
	}
	for id, key := range wanted {
		if signer := h.Signer(key); signer != nil {
			signers[id] = signer
		}
	}
	return signers, nil
}

func (a *app) rootSubmitCommand() *cobra.Command {
	return shell.Command("submit FILE…", "Publish drafts that the root has signed; copies pool their signatures",
		"countersign root submit quarter.jsonl", 1, -1, func(files []string) error {
			set := new(attest.Set)
			for _, file := range files {
				one, err := a.ReadSet(file)
				if err == nil {
					err = set.Merge(one)
				}
				if err != nil {
					return err
				}
			}
			needs, err := ceremony.Needs(set)
			if err != nil {
				return err
			}
			if err := awaiting(needs, files[0]); err != nil {
				return err
			}
			h, err := a.homeAsItIs()
			if err != nil {
				return err
			}
			// A file also holds the bindings that its drafts were compared with.
			before := new(attest.Set)
			if c, err := h.Ceremony(a.ctx); err == nil {
				before = c.Statements
			}
			if _, err := h.Enact(a.ctx, set); err != nil {
				return err
			}
			all := slices.DeleteFunc(slices.Collect(set.All()), func(e *attest.Envelope) bool {
				return before.Find(e.ID()) != nil && format.KindOf(e) == format.KindBinding
			})
			return a.Result(ceremonyView(all, nil, ""), describeStatements(all, false))
		})
}

func (a *app) rootRotateCommand() *cobra.Command {
	var publics []string
	var threshold int
	var scheme string
	var encrypt func(bool) bool
	var drafts *string
	c := shell.Command("rotate", "Hand the root over to new keys; the old fingerprint keeps working",
		"countersign root rotate --key root-1.pub --key root-2.pub --key root-3.pub --threshold 2", 0, 0, func([]string) error {
			keys, inKMS, err := a.readPublicKeys(publics...)
			if err != nil {
				return err
			}
			return a.ceremony(*drafts, func(h *home.Home, c *ceremony.Ceremony) error {
				if len(keys) == 0 && (threshold > 1 || !h.HoldsRoot(c.Root)) {
					return attest.BadInput.Errorf("name each key of the new root with --key")
				}
				name := fmt.Sprintf("root-v%d", c.Root.Version+1)
				if len(keys) == 0 {
					passphrase, err := a.newPassphrase(encrypt(h.RootLocked(c.Root)))
					if err != nil {
						return err
					}
					key, err := h.Generate(name, scheme, passphrase)
					if err != nil {
						return err
					}
					keys = append(keys, key.Public)
				}
				if err := h.PinRoot(name, inKMS); err != nil {
					return err
				}
				return c.Rotate(keys, cmp.Or(threshold, min(int(c.Root.Threshold), len(keys))))
			})
		})
	drafts = draftsFlag(c)
	c.Flags().StringArrayVar(&publics, "key", nil, "a public key `file` of the new root, or a KMS reference (default one generated in the home)")
	c.Flags().IntVar(&threshold, "threshold", 0, "how many of the new keys must sign (default as before)")
	encrypt = encryptFlag(c, "put a passphrase on the generated key (default true if the present one has one)")
	schemeFlag(c, &scheme)
	return c
}

// describeStatements words what the root signs. In full, a binding is followed
// by all of its content, since any part may matter to whoever signs it.
func describeStatements(statements []*attest.Envelope, full bool) string {
	var b strings.Builder
	for _, e := range statements {
		var text, detail string
		switch p := format.PredicateOf(e).(type) {
		case *format.Root:
			var keys []string
			for _, k := range p.Keys {
				keys = append(keys, k.ID().Short())
			}
			text = fmt.Sprintf("version %d, %d of the keys %s; its fingerprint is %s", p.Version, p.Threshold, strings.Join(keys, ", "), e.ID())
		case *format.Certificate:
			text = strings.TrimSuffix(fmt.Sprintf("%s as %s with key %s, from %s to %s; %s", p.Principal, p.Role, p.Key.ID().Short(), p.NotBefore, p.NotAfter, describeTerms(p)), "; ")
		case *format.Binding:
			text = strings.Join(append([]string{fmt.Sprintf("%s version %s, %s: %s on %s (%s)",
				p.Name, p.Version, p.Enforcement, strings.Join(slices.Sorted(maps.Keys(p.Tools)), ", "), english.Count(p.Gate.Threshold, "approval"), p.Gate.Mode)}, match.Describe(p.Match)...), "; ")
			if p.IsRule() {
				text = fmt.Sprintf("the workload %s version %s %s", p.Name, p.Version, strings.Join(policy.DescribeRule(p.Workload), "; "))
			}
			if data, _ := format.Marshal(p); full { // it has been decoded, so it encodes
				detail = "    " + string(data) + "\n"
			}
		case *format.Change:
			text = strings.TrimSpace(fmt.Sprintf("%s %s %s %s", p.Op, p.Target, p.Reason, describeReach(p.Since, p.All)))
			if full {
				detail = describeRetaking(p)
			}
		}
		fmt.Fprintf(&b, "%-11s %s  %s\n%s", format.KindOf(e), e.ID().Short(), visible.Line(text), detail)
	}
	return b.String()
}
