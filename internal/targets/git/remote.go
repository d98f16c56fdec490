package git

import (
	"cmp"
	"encoding/base64"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/internal/targets"
)

// A Remote is a repository that this process may reach, and how.
type Remote struct {
	Repo string `yaml:"repo"`

	// For HTTPS.
	Token    targets.Secret `yaml:"token,omitempty"`
	Username string         `yaml:"username,omitempty"` // most hosts take any
	CA       string         `yaml:"ca,omitempty"`       // a PEM file, in place of the system's authorities

	// For SSH. With no key, ssh uses the account's own configuration and agent.
	SSHKey     targets.Secret `yaml:"ssh_key,omitempty"`
	KnownHosts string         `yaml:"known_hosts,omitempty"`

	Signing `yaml:",inline"`

	// Unconfined is the operator's word that git and a local remote's hooks may read the home.
	Unconfined bool `yaml:"unconfined,omitempty"`
}

// files returns what git itself must open to reach the remote, any of which may be in the home.
func (r Remote) files(home string) []string {
	if isLocal(r.Repo) {
		return []string{r.Repo, r.Repo + ".git"}
	}
	if isHTTP(r.Repo) {
		return []string{targets.InHome(home, r.CA), os.Getenv("SSL_CERT_FILE"), os.Getenv("SSL_CERT_DIR")}
	}
	account, err := user.Current()
	if err != nil {
		return nil // nor will ssh find the account's files
	}
	return []string{filepath.Join(account.HomeDir, ".ssh")}
}

func isHTTP(repo string) bool {
	return strings.HasPrefix(repo, "https://") || strings.HasPrefix(repo, "http://")
}

// authenticate gives the workspace's git commands the remote's credentials,
// through the environment and private files, since anyone can read an argv.
func (w *workspace) authenticate(r Remote, home string) error {
	if isLocal(r.Repo) {
		return nil
	}
	if !isHTTP(r.Repo) {
		return w.useSSH(r, home)
	}
	token, err := r.Token.Read(home)
	if token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(cmp.Or(r.Username, "x-access-token") + ":" + token))
		w.secrets = targets.Secrets{basic, token}
		w.config = append(w.config, "http.extraHeader=Authorization: Basic "+basic)
	}
	if r.CA != "" {
		w.config = append(w.config, "http.sslCAInfo="+targets.InHome(home, r.CA))
	}
	return err
}

func (w *workspace) useSSH(r Remote, home string) error {
	key, err := r.SSHKey.Read(home)
	if err != nil {
		return err
	}
	command := "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=20 -o ServerAliveInterval=20"
	// Git gives this line to a shell, and ssh expands what it finds in a path.
	// Both files thus go by fixed names in the folder where git runs.
	if r.KnownHosts != "" {
		hosts, err := targets.Secret{File: r.KnownHosts}.Read(home)
		if err != nil {
			return err
		}
		if err := w.write("known_hosts", hosts+"\n"); err != nil {
			return err
		}
		command += " -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=none"
	}
	if key != "" {
		command += " -F none -i key -o IdentitiesOnly=yes -o IdentityAgent=none"
		err = w.write("key", key+"\n")
	}
	w.config = append(w.config, "core.sshCommand="+command, "ssh.variant=ssh")
	return err
}

// write follows no link out of the workspace, since a hook could have left one.
func (w *workspace) write(name, content string) error {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.WriteFile(name, []byte(content), 0o600)
}
