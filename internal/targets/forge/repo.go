package forge

import (
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
)

// A Repo is a repository on a forge that this process may reach.
type Repo struct {
	Repo  string         `yaml:"repo"`          // https://HOST/OWNER/NAME
	API   string         `yaml:"api,omitempty"` // by default, where that forge has it
	Token targets.Secret `yaml:"token,omitempty"`
	App   App            `yaml:"app,omitempty"` // on GitHub, in place of a token
	CA    string         `yaml:"ca,omitempty"`

	git.Signing `yaml:",inline"`
}

// normalize returns the one spelling of a repository's web address.
func normalize(repo string) (string, error) {
	address, err := git.Normalize(repo)
	if err != nil {
		return "", err
	}
	web := strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
	if !web || strings.Count(address, "/") < 4 {
		return "", notARepo(repo)
	}
	return strings.TrimSuffix(address, ".git"), nil
}

func notARepo(repo string) error {
	return attest.BadInput.Errorf("%.200q is not the address of a repository, such as https://HOST/OWNER/NAME", repo)
}

// split takes apart what normalize returns.
func split(address string) (site, owner, name string) {
	parts := strings.Split(address, "/")
	n := len(parts)
	return strings.Join(parts[:n-2], "/"), parts[n-2], parts[n-1]
}
