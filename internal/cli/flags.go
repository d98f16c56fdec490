package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// A parsed is a flag whose value a function reads.
type parsed[T comparable] struct {
	to    *T
	name  string
	parse func(string) (T, error)
}

func (p parsed[T]) Type() string { return p.name }

func (p parsed[T]) String() string {
	var zero T
	if *p.to == zero {
		return ""
	}
	return fmt.Sprint(*p.to)
}

func (p parsed[T]) Set(text string) (err error) {
	*p.to, err = p.parse(strings.TrimSpace(text))
	return err
}

func timeFlag(c *cobra.Command, to *time.Time, name, usage string) {
	c.Flags().Var(parsed[time.Time]{to, "time", func(text string) (time.Time, error) {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if t, err := time.Parse(layout, text); err == nil && t.Unix() > 0 {
				return t, nil
			}
		}
		return time.Time{}, errors.New("want a time after 1970 such as 2027-03-01T09:00:00Z, or a date in UTC")
	}}, name, usage)
}

func durationFlag(c *cobra.Command, to *time.Duration, name, usage string) {
	c.Flags().Var(parsed[time.Duration]{to, "duration", func(text string) (time.Duration, error) {
		if days, ok := strings.CutSuffix(text, "d"); ok {
			if n, err := strconv.ParseUint(days, 10, 16); err == nil {
				text = fmt.Sprintf("%dh", 24*n)
			}
		}
		if d, err := time.ParseDuration(text); err == nil && d > 0 {
			return d, nil
		}
		return 0, errors.New("want a duration such as 90s, 8h or 30d")
	}}, name, usage)
}

// pinFlag adds the required --root.
func pinFlag(c *cobra.Command, to *attest.ID) {
	c.Flags().Var(parsed[attest.ID]{to, "fingerprint", parseFullID}, "root", "the root to trust, which must come from its owner and not with the evidence")
	_ = c.MarkFlagRequired("root") // it fails only for a flag that does not exist
}

// parseFullID reads an id that is not shortened, as people copy one.
func parseFullID(text string) (attest.ID, error) {
	return attest.ParseID("sha256:" + strings.TrimPrefix(strings.ToLower(text), "sha256:"))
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
