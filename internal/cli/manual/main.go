// Manual writes the man pages and shell completions of a release into a folder.
// It is a program of its own so that countersign need not link a Markdown parser.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/countersign/countersign/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual FOLDER")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Source: "Countersign", Manual: "Countersign Manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "countersign.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_countersign")),
		root.GenFishCompletionFile(filepath.Join(completions, "countersign.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "countersign.ps1")),
	)
}
