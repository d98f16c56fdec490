package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/spf13/cobra"
)

func (a *app) rootSignCommand() *cobra.Command {
	var keyFiles []string
	var yes bool
	c := shell.Command("sign FILE…", "Read files of drafts and add a root key's signature to them; needs no home",
		"countersign root sign quarter.jsonl carol.jsonl --key /media/token/root-1.key", 1, -1, func(files []string) error { return a.rootSign(files, keyFiles, yes) })
	c.Flags().StringArrayVar(&keyFiles, "key", nil, "a private key `file` of the root, the public half of one in ssh-agent, or a KMS reference (default the home's)")
	c.Flags().BoolVarP(&yes, "yes", "y", false, "sign without being asked")
	return c
}

// A draftFile is a ceremony's file, as it was read.
type draftFile struct {
	name   string
	set    *attest.Set
	needs  []ceremony.Need
	drafts []*attest.Envelope // the statements that lacked a signature
}

func (a *app) readDrafts(name string) (f *draftFile, err error) {
	f = &draftFile{name: name}
	if f.set, err = a.ReadSet(name); err != nil {
		return nil, err
	}
	if f.needs, err = ceremony.Needs(f.set); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, n := range f.needs {
		if !slices.Contains(f.drafts, n.Statement) {
			f.drafts = append(f.drafts, n.Statement)
		}
	}
	return f, nil
}

// signable reports whether one of the keys has a signature to add.
func (f *draftFile) signable(signers map[attest.ID]attest.Signer) bool {
	return slices.ContainsFunc(f.needs, func(n ceremony.Need) bool {
		return slices.ContainsFunc(n.Keys, func(k format.Key) bool { return signers[k.ID()] != nil })
	})
}

// rootSign shows every file and asks once. It writes none until all are signed.
func (a *app) rootSign(names, keyFiles []string, yes bool) error {
	if len(names) > 1 && slices.Contains(names, "-") {
		return errors.New("standard input cannot be one of several files")
	}
	var files []*draftFile
	var needs []ceremony.Need
	for _, name := range names {
		f, err := a.readDrafts(name)
		if err != nil {
			return err
		}
		files, needs = append(files, f), append(needs, f.needs...)
	}
	signers, err := a.rootSigners(keyFiles, needs)
	if err != nil {
		return err
	}
	for _, f := range files {
		if len(f.needs) == 0 {
			continue
		}
		if !f.signable(signers) {
			return attest.Forbidden.Errorf("that key is not one of the root's, or has signed already; %v", awaiting(f.needs, f.name))
		}
		if len(files) > 1 {
			a.Say("In %s:", visible.Line(f.name))
		}
		a.Say("%s", describeDrafts(f.set, f.drafts)+a.describePolicyDrafts(f.set, f.drafts))
	}
	if len(needs) > 0 && !yes {
		if err := a.confirm("Sign all of this as the root?"); err != nil {
			return err
		}
	}
	for _, f := range files {
		if f.needs, err = ceremony.Sign(f.set, func(k format.Key) attest.Signer { return signers[k.ID()] }); err != nil {
			return err
		}
	}
	return a.writeSigned(files)
}

func (a *app) writeSigned(files []*draftFile) error {
	var views []any
	for _, f := range files {
		if err := a.Write(f.name, f.set.Bytes()); err != nil || f.name == "-" {
			return err
		}
		if err := awaiting(f.needs, f.name); err != nil {
			a.Say("Signed; %v.", err)
		} else {
			a.Say("It is fully signed: run `countersign root submit %s`.", f.name)
		}
		views = append(views, ceremonyView(f.drafts, f.needs, f.name))
	}
	if len(views) == 1 {
		return a.Result(views[0], "")
	}
	return a.Result(views, "")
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
