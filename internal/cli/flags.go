package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

func durationFlag(c *cobra.Command, to *time.Duration, name, usage string) {
	c.Flags().Var(shell.Parsed(to, "duration", func(text string) (time.Duration, error) {
		if days, ok := strings.CutSuffix(text, "d"); ok {
			if n, err := strconv.ParseUint(days, 10, 16); err == nil {
				text = fmt.Sprintf("%dh", 24*n)
			}
		}
		if d, err := time.ParseDuration(text); err == nil && d > 0 {
			return d, nil
		}
		return 0, errors.New("want a duration such as 90s, 8h or 30d")
	}), name, usage)
}

// whoFlags adds --as and --key, which pick a key with this role.
func whoFlags(c *cobra.Command, role format.Role) *home.Who {
	who := &home.Who{Role: role}
	c.Flags().StringVar(&who.Principal, "as", "", "the `name` to sign as, if the home holds several")
	c.Flags().StringVar(&who.KeyFile, "key", "", "a private key `file`, the public half of a key in ssh-agent, or a KMS reference")
	return who
}

// session opens the home for whoever has it, or for the key that who picks.
func (a *app) session(who *home.Who) (*home.Session, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	return h.Session(a.ctx, who)
}

// action opens a session, and completes an action's id.
func (a *app) action(who *home.Who, text string) (*home.Session, attest.ID, error) {
	s, err := a.session(who)
	if err != nil {
		return nil, "", err
	}
	id, err := s.ActionID(a.ctx, text)
	return s, id, err
}
