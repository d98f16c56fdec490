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
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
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
	c.Flags().StringVar(&who.KeyFile, "key", "", "a private key `file`, or the public half of a key in ssh-agent")
	return who
}

// A session is a home, as the holder of one key uses it.
type session struct {
	*client.Client
	home *home.Home
	key  *signed.Key // nil if the command signs nothing
}

// session opens the home for whoever has it, or for the key that who picks.
func (a *app) session(who *home.Who) (_ *session, err error) {
	s := new(session)
	if s.home, err = a.home(); err != nil {
		return nil, err
	}
	if who == nil {
		s.Client, err = s.home.Client(a.ctx, nil)
		return s, err
	}
	if s.key, err = s.home.Identity(a.ctx, *who); err != nil {
		return nil, err
	}
	s.Client, err = s.home.Client(a.ctx, s.key)
	return s, err
}

// action opens a session, and completes an action's id.
func (a *app) action(who *home.Who, text string) (*session, attest.ID, error) {
	s, err := a.session(who)
	if err != nil {
		return nil, "", err
	}
	if id, err := attest.ParseID(text); err == nil && strings.HasPrefix(text, "sha256:") {
		return s, id, nil
	}
	e, err := s.Resolve(a.ctx, text, format.KindAction)
	if err != nil {
		return nil, "", err
	}
	return s, e.ID(), nil
}
