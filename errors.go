package countersign

import (
	"errors"

	"github.com/countersign/countersign/attest"
)

// The kinds of error, in the order of the program's exit codes 1 to 6.
var (
	ErrRefused     = errors.New("it is refused")
	ErrMistaken    = errors.New("the input is wrong")
	ErrWaiting     = errors.New("it waits for a decision or for evidence")
	ErrUnconfirmed = errors.New("the action is spent, and its effect failed or is not confirmed")
	ErrIncomplete  = errors.New("there is too little to tell")
	ErrUnreachable = errors.New("a ledger, service or target did not answer")
)

var kinds = map[attest.Kind]error{
	attest.Refused: ErrRefused, attest.Mistaken: ErrMistaken, attest.Waiting: ErrWaiting,
	attest.Unconfirmed: ErrUnconfirmed, attest.Incomplete: ErrIncomplete, attest.Unreachable: ErrUnreachable,
}

// A classified error also matches its kind.
type classified struct{ error }

func (e classified) Unwrap() error        { return e.error }
func (e classified) Is(target error) bool { return target == kinds[attest.KindOf(e.error)] }

// classify is deferred by all that returns an error to the caller.
func classify(err *error) {
	if *err != nil {
		*err = classified{*err}
	}
}

// passing reports whether time alone may mend an error.
func passing(err error) bool {
	return attest.KindOf(err) == attest.Waiting || attest.KindOf(err) == attest.Unreachable
}
