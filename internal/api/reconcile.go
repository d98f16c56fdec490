package api

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/rules"
)

// A Branch is one that the log knows of, and where its next history begins.
type Branch struct {
	Repo  string `json:"repo"`
	Base  string `json:"base"`
	Since string `json:"since,omitempty"`
	// Landed are the merges since then that a probe saw, and that should still be there.
	Landed []string `json:"landed,omitempty"`
}

// A ReconcileRequest asks a probe to list the branches that a tool merges into.
type ReconcileRequest struct {
	Tool string `json:"tool"`
	Repo string `json:"repo,omitempty"` // only this repository
	Base string `json:"base,omitempty"` // only this branch
}

// Reconciled is what one history of a branch showed.
type Reconciled struct {
	Repo     string         `json:"repo"`
	Base     string         `json:"base"`
	Since    string         `json:"since,omitempty"` // absent at the first look
	Tip      string         `json:"tip,omitempty"`
	Commits  int            `json:"commits"`
	Bypasses []rules.Bypass `json:"bypasses"`
	Earlier  int64          `json:"earlier"` // bypasses that earlier histories showed
	History  attest.ID      `json:"history,omitempty"`
	// Error is why the branch could not be listed.
	Error *attest.Error `json:"error,omitempty"`
}
