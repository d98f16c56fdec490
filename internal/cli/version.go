package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release build. Any other build has the
// version that the go command gave its module.
var release string

// A build says which program this is.
type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: release, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				b.Commit = s.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func (a *app) versionCommand() *cobra.Command {
	return command("version", "Print the version", "countersign version", 0, 0, func([]string) error {
		b := thisBuild()
		return a.result(b, fmt.Sprintf("countersign %s %s %s", b.Version, b.Go, b.Platform))
	})
}

// Commands returns the tree of commands, for writing manuals from and not for running.
func Commands() *cobra.Command { return new(app).rootCommand() }
