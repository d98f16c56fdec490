package mux

import "github.com/countersign/countersign/internal/targets/git"

// Merges returns the driver of the repositories that are listed under git.
func (m *Mux) Merges() *git.Driver { return m.drivers[git.Kind].(*git.Driver) }
