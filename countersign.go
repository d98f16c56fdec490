// Package countersign lets a Go program act only under a signed decision, and
// at most once.
//
// [Open] a home, which `countersign init` or `countersign join` made. An actor
// proposes an action, waits for its approvers, has a gateway run it, and takes
// the packet, which package verify checks offline:
//
//	c, err := countersign.Open(".countersign", nil)
//	a, err := c.Propose(ctx, countersign.Call{Tool: "payments.refund", Arguments: refund})
//	a, err = c.Wait(ctx, a.ID, time.Hour)
//	result, err := c.Run(ctx, a.ID, 0)
//	packet, err := c.Packet(ctx, a.ID)
//
// An approver reads it, and decides:
//
//	alice, err := countersign.Open(".countersign", &countersign.Options{As: "alice"})
//	review, err := alice.Review(ctx, a.ID)
//	fmt.Print(review.Text)
//	a, err = alice.Approve(ctx, review, "the order came back")
//
// An agent keeps no ids, and can only make the same call again. [Client.Call]
// remembers which action a call became, so that nobody is asked twice and
// nothing is written twice. [Client.Guard] does the same for a function of your
// own, where no gateway makes the write and no packet results.
//
// Every error has one of six kinds, such as [ErrWaiting], which [errors.Is]
// finds. [attest.ReasonOf] gives its exact code.
package countersign

import (
	"cmp"
	"context"
	"math"
	"os"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// Options say who uses a home. Each may be left out.
type Options struct {
	As   string // the name to sign as, if the home holds several
	Key  string // a private key's file, or the public half of a key in ssh-agent
	Work string // the work item in which actions are proposed

	// Passphrase opens encrypted keys. By default it is $COUNTERSIGN_PASSPHRASE.
	Passphrase string
	// Prompt is asked for a key's passphrase if there is no other.
	Prompt func(path string) ([]byte, error)
	// Log is told of warnings, and of what a call waits for.
	Log func(message string)
	// Now is the clock.
	Now func() time.Time
}

// A Client is an open home. It is safe for concurrent use, also beside other
// processes that have the same home.
type Client struct {
	options Options
	home    *home.Home

	mu       sync.Mutex
	renewed  time.Time
	sessions map[format.Role]*home.Session // the role "" is whoever has the home
	agent    *agent.Agent
}

// Open opens the home in a folder: if dir is empty, $COUNTERSIGN_HOME or else
// ./.countersign. The options may be nil. It asks no service.
func Open(dir string, options *Options) (_ *Client, err error) {
	defer classify(&err)
	o := *cmp.Or(options, new(Options))
	o.Work, o.Passphrase = cmp.Or(o.Work, format.Default), cmp.Or(o.Passphrase, os.Getenv(home.PassphraseVariable))
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Log == nil {
		o.Log = func(string) {}
	}
	h, err := home.Open(home.Locate(dir), home.Env{Now: o.Now, Passphrase: o.passphrase, Secret: []byte(o.Passphrase)})
	if err != nil {
		return nil, err
	}
	return &Client{options: o, home: h}, nil
}

func (o Options) passphrase(path string) ([]byte, error) {
	switch {
	case o.Passphrase != "":
		return []byte(o.Passphrase), nil
	case o.Prompt != nil:
		return o.Prompt(path)
	}
	return nil, attest.BadInput.Errorf("%s has a passphrase: give it in the options, or set %s", path, home.PassphraseVariable)
}

// Close closes the ledger, and stops any server that the home has launched.
func (c *Client) Close() error { return c.home.Close() }

// sessionLife is how long a client goes on with the certificates that it found.
const sessionLife = time.Minute

// session returns the home as the holder of a role's key uses it.
func (c *Client) session(ctx context.Context, role format.Role) (*home.Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.options.Now(); c.sessions == nil || now.Sub(c.renewed) > sessionLife {
		if err := c.home.Tend(ctx, c.options.Log); err != nil {
			return nil, err
		}
		c.renewed, c.sessions, c.agent = now, map[format.Role]*home.Session{}, nil
	}
	if s := c.sessions[role]; s != nil {
		return s, nil
	}
	var who *home.Who
	if role != "" {
		who = &home.Who{Role: role, Principal: c.options.As, KeyFile: c.options.Key}
	}
	s, err := c.home.Session(ctx, who)
	if err == nil {
		c.sessions[role] = s
	}
	return s, err
}

// reader returns the session for what signs no statement: that of whoever the
// options name, or else of whoever has the home.
func (c *Client) reader(ctx context.Context) (*home.Session, error) {
	if c.options.As == "" && c.options.Key == "" {
		return c.session(ctx, "")
	}
	if s, err := c.session(ctx, format.RoleActor); err == nil {
		return s, nil
	}
	return c.session(ctx, format.RoleApprover)
}

// find completes an action's id.
func (c *Client) find(ctx context.Context, id string) (*home.Session, attest.ID, error) {
	s, err := c.reader(ctx)
	if err != nil {
		return nil, "", err
	}
	action, err := s.ActionID(ctx, id)
	return s, action, err
}

// Forever is a time to wait that only the context ends.
const Forever time.Duration = math.MaxInt64

func (c *Client) patience(wait time.Duration) *client.Patience {
	return client.Patient(wait, c.options.Log)
}
