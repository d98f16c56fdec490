package service_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestTheComposeExampleKeepsTheRolesApart(t *testing.T) {
	const dir = "../../examples/deploy"
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{WorkingDir: dir, ConfigFiles: types.ToConfigFiles([]string{dir + "/compose.yaml"})},
		loader.WithProfiles([]string{"*"}))
	check(t, err)
	users := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		s := project.Services[name]
		clitest.New(t).Must(append(s.Command, "--help")...) // which fails for a flag that does not exist
		for _, secret := range s.Secrets {
			users[secret.Source] = append(users[secret.Source], name)
		}
		for _, volume := range s.Volumes {
			users["home "+volume.Source] = append(users["home "+volume.Source], name)
		}
		for network := range s.Networks {
			if users[network] = append(users[network], name); name == "agent" && !project.Networks[network].Internal {
				t.Errorf("the agent has a way out through %s", network)
			}
		}
	}
	for thing, want := range map[string][]string{
		"write-credential": {"gateway"}, "write": {"gateway"}, "gateway.invite": {"gateway"}, "home gateway": {"gateway"},
		"read-credential": {"probe"}, "read": {"probe"}, "probe.invite": {"probe"}, "home probe": {"probe"},
		"authority.invite": {"authority"}, "agent.invite": {"agent"}, "home authority": {"authority"},
		"agents": {"agent", "authority", "gateway"}, "observation": {"authority", "gateway", "probe"},
	} {
		if !slices.Equal(users[thing], want) {
			t.Errorf("%s is for %q, want %q", thing, users[thing], want)
		}
	}
}
