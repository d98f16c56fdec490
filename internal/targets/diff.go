package targets

import "strings"

// DiffArgument is the argument in which Plan puts a change as text. Approvers
// thus read what was committed to and need no credential, and Prepare refuses
// a diff that is not the true one.
const DiffArgument = "diff"

// The lines that give a diff its parts. What an author wrote is indented or
// follows a mark, so it cannot pass for one of them.
const (
	CommitLine = "commit "                       // and its id; the commit follows, indented, and then its patches
	ResultLine = "result "                       // and the tree; the change to the base follows
	BinaryLine = "Binary content is not shown: " // and its size
	TextLine   = "@@ the text among it @@"
	Indent     = "    "
)

// ResultOnly reports whether a diff is as version 0.1.0 made them: without the commits.
func ResultOnly(diff string) bool { return !strings.HasPrefix(diff, CommitLine) }
