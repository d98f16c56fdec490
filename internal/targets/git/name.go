package git

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/visible"
)

var (
	transportHelper = regexp.MustCompile(`^[A-Za-z0-9+.-]*::`)
	sshLogin        = regexp.MustCompile(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)
	scpAddress      = regexp.MustCompile(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\]):([^-@][^@]*)$`)
	// The rules of git-check-ref-format, and no leading dash.
	notBranch = regexp.MustCompile(`^$|^[-/]|^@$|^HEAD$|[/.]$|(^|/)\.|\.lock(/|$)|\.\.|//|@\{|[\x00-\x20\x7f~^:?*[\\]`)
	objectID  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// Normalize returns the one spelling of a repository's address, which is the
// one that policies match and configurations list.
func Normalize(repo string) (string, error) { return normalize(repo, "") }

// normalize takes a relative path as being in dir.
func normalize(repo, dir string) (string, error) {
	switch {
	case repo == "":
		return "", attest.BadInput.Errorf("name a repository: a path, or an SSH or HTTPS address")
	case repo[0] == '-' || strings.ContainsFunc(repo, unicode.IsControl):
		return "", attest.BadInput.Errorf("a repository's name cannot start with a dash or hold a control character")
	case transportHelper.MatchString(repo):
		return "", attest.BadInput.Errorf("%q names a git transport helper: use a path, or an SSH or HTTPS address", transportHelper.FindString(repo))
	case strings.Contains(repo, "://"):
		return normalizeURL(repo)
	}
	// For git, a colon before the first slash makes it an SSH address.
	if first, _, _ := strings.Cut(repo, "/"); strings.Contains(first, ":") && filepath.VolumeName(repo) == "" {
		m := scpAddress.FindStringSubmatch(strings.TrimRight(repo, "/"))
		if m == nil {
			return "", attest.BadInput.Errorf("the repository is neither a path nor an SSH address such as git@host:owner/name.git")
		}
		return m[1] + strings.ToLower(m[2]) + ":" + m[3], nil
	}
	path, err := filepath.Abs(targets.InHome(dir, repo))
	if filepath.Base(path) == ".git" {
		path = filepath.Dir(path)
	}
	return path, err
}

func normalizeURL(repo string) (string, error) {
	u, err := url.Parse(repo)
	switch {
	case err != nil || strings.ContainsAny(repo, "?#") || strings.Trim(u.Path, "/") == "":
		return "", attest.BadInput.Errorf("the repository's URL must be a scheme, a host and a path, and no more")
	case u.Scheme == "file" && u.Host == "":
		return Normalize(u.Path)
	case u.Scheme == "ssh":
		if !sshLogin.MatchString(strings.TrimPrefix(u.User.String()+"@"+u.Host, "@")) {
			return "", attest.BadInput.Errorf("an SSH address must look like ssh://user@host:port/path, with no password")
		}
		u.Host = strings.ToLower(u.Host)
	default:
		if u, err = targets.ParseURL(repo); err != nil {
			return "", err
		}
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func isLocal(repo string) bool { return filepath.IsAbs(repo) }

// BranchRef returns a branch's full name, which git cannot take for an option
// or a revision.
func BranchRef(name string) (string, error) {
	if notBranch.MatchString(name) || visible.Portable(name) != name {
		return "", attest.BadInput.Errorf("%.100q cannot be the name of a branch", name)
	}
	return heads + name, nil
}

const heads = "refs/heads/"
