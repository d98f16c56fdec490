package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/home"
)

// interruptible waits for a read from the person, unless they press Ctrl-C.
func interruptible[T any](a *app, read func() (T, error)) (none T, _ error) {
	type reply struct {
		value T
		err   error
	}
	done := make(chan reply, 1)
	go func() {
		value, err := read()
		done <- reply{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-a.ctx.Done():
		return none, a.ctx.Err()
	}
}

// confirm returns nil only if the person says yes.
func (a *app) confirm(question string) error {
	fmt.Fprintf(a.Stderr, "%s [y/N] ", question)
	line, err := interruptible(a, func() (string, error) { return a.Input.ReadString('\n') })
	switch answer := strings.ToLower(strings.TrimSpace(line)); {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		a.Say("")
		return attest.BadInput.Errorf("there was no answer, so nothing was signed: answer at a terminal, or pass --yes")
	}
	return attest.ApprovalMissing.Errorf("nothing was signed")
}

// terminal returns standard input if a person is at it, or else nil.
func (a *app) terminal() *os.File {
	if in, ok := a.Stdin.(*os.File); ok && term.IsTerminal(int(in.Fd())) {
		return in
	}
	return nil
}

func (a *app) passphrase(path string) ([]byte, error) {
	return a.secret("Passphrase for " + path + ": ")
}

func (a *app) secret(prompt string) ([]byte, error) {
	if a.Passphrase != "" {
		return []byte(a.Passphrase), nil
	}
	in := a.terminal()
	if in == nil {
		return nil, attest.BadInput.Errorf("a passphrase is needed: run this at a terminal, or set %s", home.PassphraseVariable)
	}
	state, err := term.GetState(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	defer term.Restore(int(in.Fd()), state) //nolint:errcheck // or Ctrl-C would leave the echo off
	defer a.Say("")
	fmt.Fprint(a.Stderr, prompt)
	return interruptible(a, func() ([]byte, error) { return term.ReadPassword(int(in.Fd())) })
}

// newPassphrase asks twice, or returns nil if none is wanted.
func (a *app) newPassphrase(wanted bool) ([]byte, error) {
	if !wanted {
		return nil, nil
	}
	first, err := a.secret("New passphrase: ")
	if err != nil {
		return nil, err
	}
	second, err := a.secret("Again: ")
	if err == nil && (len(first) == 0 || !bytes.Equal(first, second)) {
		err = attest.BadInput.Errorf("the passphrases are empty or differ, so no key was made or changed")
	}
	return first, err
}
