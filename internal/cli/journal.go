package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/assess/feed"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/english"
)

func (a *app) journalCommand() *cobra.Command {
	return group("journal", "Give outsiders the current revocations, and have them witness the log",
		a.journalPublishCommand(), a.journalExportCommand(), a.journalKeyCommand())
}

func (a *app) journalPublishCommand() *cobra.Command {
	c := shell.Command("publish DIR", "Write a feed, from which anyone can refresh a packet", "countersign journal publish /var/www/feed", 1, 1, func(args []string) error {
		s, err := a.session(nil)
		if err != nil {
			return err
		}
		summary, err := feed.Publisher{Source: s.Authority, Root: s.Home.Config.Root, Dir: args[0]}.Publish(a.ctx, a.askWitnesses(s))
		if err != nil {
			return err
		}
		a.Say("Wrote %s to %s, with %s. Publish again before %s.",
			english.Count(int64(summary.Written), "file"), args[0], english.Count(int64(summary.Cosignatures), "cosignature"), summary.Expires)
		return a.Result(summary, "")
	})
	c.Long = c.Short + `.

A feed is static files, for any web server or bucket. It holds hashes and dates,
and no name or content of any action. "serve authority --feed DIR" keeps one current.`
	return c
}

func (a *app) journalExportCommand() *cobra.Command {
	var output string
	c := shell.Command("export [PACKET…]", "Write the whole journal under a fresh head, with proofs for these packets",
		"countersign journal export -o journal.jsonl merge.intoto.jsonl", 0, -1, func(packets []string) error {
			s, err := a.session(nil)
			if err != nil {
				return err
			}
			indexes, err := a.leavesOf(s, packets)
			if err != nil {
				return err
			}
			journal, err := s.Authority.Vouch(a.ctx, slices.Concat(indexes, a.askWitnesses(s).Covering()))
			if err != nil {
				return err
			}
			return a.Deliver(output, "journal", journal)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return c
}

// leavesOf returns where packets say that they are in the log.
func (a *app) leavesOf(s *home.Session, packets []string) (indexes []int64, _ error) {
	for _, path := range packets {
		set, err := a.ReadSet(path)
		if err != nil {
			return nil, err
		}
		leaves := chain.Leaves(set)
		if len(leaves) == 0 || set.Find(s.Home.Config.Root) == nil {
			return nil, attest.BadInput.Errorf("%s is not a packet or an attestation from this deployment", path)
		}
		indexes = append(indexes, leaves...)
	}
	return indexes, nil
}

func (a *app) journalKeyCommand() *cobra.Command {
	var drafts *string
	c := shell.Command("key", "Print the origin and the key that a witness's operator needs", "countersign journal key", 0, 0, func([]string) error {
		h, err := a.homeAsItIs()
		if err != nil {
			return err
		}
		c, err := h.Ceremony(a.ctx)
		if err != nil {
			return err
		}
		key, err := h.LogKey(c)
		if err != nil {
			return err
		}
		show := func() error {
			return a.Result(map[string]string{"origin": key.Name, "key": key.String()}, fmt.Sprintf("origin %s\nkey %s", key.Name, key))
		}
		if len(c.Drafts()) == 0 {
			return show()
		}
		return a.enact(*drafts, h, c, show)
	})
	c.Long = c.Short + `.

The first time, and after each restore, run it in the authority's home. It then
makes the key there, and has the root certify it.`
	drafts = draftsFlag(c)
	return c
}
