package git

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// Signing is how the gateway puts its name to the commits that it makes.
type Signing struct {
	// SigningKey is a private SSH key with no passphrase. Git never sees it.
	SigningKey targets.Secret `yaml:"signing_key,omitempty"`
	// Committer is "Name <address>". A host calls a commit verified only if the key is that address's.
	Committer string `yaml:"committer,omitempty"`
}

const gatewayName = "Countersign <gateway@countersign.invalid>"

var committerName = regexp.MustCompile(`^[^<>\x00-\x20][^<>\x00-\x1f]* <[^<>\x00-\x20]+>$`)

// A committer makes commits at one moment, and signs them if it has a key.
type committer struct {
	name string
	date int64
	key  ssh.Signer
}

func unsigned() *committer { return &committer{name: gatewayName, date: time.Now().Unix()} }

func (c committer) at(date int64) *committer {
	c.date = date
	return &c
}

func (s Signing) committer(home string) (*committer, error) {
	c := unsigned()
	if c.name = cmp.Or(s.Committer, c.name); !committerName.MatchString(c.name) {
		return nil, attest.BadInput.Errorf("the committer %.100q in config.yaml must look like Name <address>", c.name)
	}
	text, err := s.SigningKey.Read(home)
	if err != nil || text == "" {
		return c, err
	}
	if c.key, err = ssh.ParsePrivateKey([]byte(text + "\n")); err != nil {
		return nil, attest.BadInput.Errorf("the signing_key in config.yaml must be a private SSH key with no passphrase: %v", err)
	}
	// An action may fix the id of a signed commit, so signing twice must give the same bytes.
	if kind := c.key.PublicKey().Type(); kind != ssh.KeyAlgoED25519 && kind != ssh.KeyAlgoRSA {
		return nil, attest.BadInput.Errorf("the signing_key in config.yaml is %s: use an Ed25519 or RSA key", kind)
	}
	return c, nil
}

// sign returns the header that signs a commit, or "" if there is no key.
func (c *committer) sign(commit string, sha256 bool) (string, error) {
	if c.key == nil {
		return "", nil
	}
	signature, err := sshsig.Sign(strings.NewReader(commit), c.key, sshsig.HashSHA512, "git")
	if err != nil {
		return "", err
	}
	header := "gpgsig "
	if sha256 {
		header = "gpgsig-sha256 "
	}
	return header + strings.ReplaceAll(strings.TrimSpace(string(sshsig.Armor(signature))), "\n", "\n ") + "\n", nil
}
