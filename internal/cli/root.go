package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/textfile"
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
	set.Add(c.Renewed()...)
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
			// A file also holds the bindings and certificates that its drafts were compared with.
			before := new(attest.Set)
			if c, err := h.Ceremony(a.ctx); err == nil {
				before = c.Statements
			}
			if _, err := h.Enact(a.ctx, set); err != nil {
				return err
			}
			all := slices.DeleteFunc(slices.Collect(set.All()), func(e *attest.Envelope) bool {
				return before.Find(e.ID()) != nil && (format.KindOf(e) == format.KindBinding || format.KindOf(e) == format.KindCertificate)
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
