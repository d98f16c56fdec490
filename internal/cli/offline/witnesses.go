package offline

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// WitnessFlag adds the flag that names a file for [Program.ReadWitnesses].
func WitnessFlag(c *cobra.Command, path *string) {
	c.Flags().StringVar(path, "witness-policy", "", "a `file` that lists outside witnesses, and how many of them must have cosigned the log")
}

// ReadWitnesses returns the policy in a file, or nil if none is named.
func (p Program) ReadWitnesses(path string) (*revocation.WitnessPolicy, error) {
	if path == "" {
		return nil, nil
	}
	text, err := p.Read(path, format.MaxPayload)
	if err != nil {
		return nil, err
	}
	return revocation.ParseWitnessPolicy(text)
}
