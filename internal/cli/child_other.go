//go:build !unix

package cli

import "os"

// passedOn are the signals that a child gets in place of this process.
var passedOn = []os.Signal{os.Interrupt}

// fromTerminal is always true, since a console gives Ctrl-C to each of its processes.
func fromTerminal(os.Signal) bool { return true }
