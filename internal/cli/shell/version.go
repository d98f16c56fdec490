package shell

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
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

// VersionCommand returns the command that says which program this is.
func (s *Shell) VersionCommand() *cobra.Command {
	return Command("version", "Print the version", s.Name+" version", 0, 0, func([]string) error {
		b := thisBuild()
		return s.Result(b, fmt.Sprintf("%s %s %s %s", s.Name, b.Version, b.Go, b.Platform))
	})
}
