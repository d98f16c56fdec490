package shell

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/attest"
)

// Parsed returns a flag whose value a function reads. The help calls that value by name.
func Parsed[T comparable](to *T, name string, parse func(string) (T, error)) pflag.Value {
	return parsed[T]{to, name, parse}
}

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

// TimeFlag adds a flag that takes a time or a date.
func TimeFlag(c *cobra.Command, to *time.Time, name, usage string) {
	c.Flags().Var(parsed[time.Time]{to, "time", func(text string) (time.Time, error) {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if t, err := time.Parse(layout, text); err == nil && t.Unix() > 0 {
				return t, nil
			}
		}
		return time.Time{}, errors.New("want a time after 1970 such as 2027-03-01T09:00:00Z, or a date in UTC")
	}}, name, usage)
}

// PinFlag adds the required --root.
func PinFlag(c *cobra.Command, to *attest.ID) {
	c.Flags().Var(parsed[attest.ID]{to, "fingerprint", ParseFullID}, "root", "the root to trust, which must come from its owner and not with the evidence")
	_ = c.MarkFlagRequired("root") // it fails only for a flag that does not exist
}

// DigestFlag adds --digest, a SHA-256 in place of the command's --artifact.
func DigestFlag(c *cobra.Command, to *attest.ID, usage string) {
	c.Flags().Var(parsed[attest.ID]{to, "sha256:HEX", ParseFullID}, "digest", usage)
	c.MarkFlagsMutuallyExclusive("artifact", "digest")
}

// Paths returns the value of a flag that takes one path each time it is given.
func Paths(to *[]string) pflag.Value { return paths{to} }

type paths struct{ to *[]string }

func (p paths) Set(text string) error { *p.to = append(*p.to, text); return nil }
func (p paths) String() string        { return strings.Join(*p.to, " ") }
func (paths) Type() string            { return "string" }
func (paths) Gathers()                {}

// ParseFullID reads an id that is not shortened, as people copy one.
func ParseFullID(text string) (attest.ID, error) {
	return attest.ParseID("sha256:" + strings.TrimPrefix(strings.ToLower(text), "sha256:"))
}
