package forge

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"sync"
	"time"

	gh "github.com/google/go-github/v93/github"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// An App is a GitHub App that is installed on a repository.
type App struct {
	ID  string         `yaml:"id"`  // its app ID or its client ID
	Key targets.Secret `yaml:"key"` // its private key, as GitHub gave it out
}

// IsZero reports whether no app is configured.
func (a App) IsZero() bool { return a == App{} }

const (
	// renewBefore is how long a token must still last when it is handed out:
	// through a fetch, the claim and a push.
	renewBefore = 30 * time.Minute
	mintTimeout = time.Minute
)

// An installation is a [targets.Issuer] of an app's tokens for one repository.
// They are kept only in memory.
type installation struct {
	driver *Driver
	repo   Repo

	mu      sync.Mutex
	key     string // that token was made with
	token   string
	expires time.Time
}

// install returns r with the app's tokens as its own.
func (d *Driver) install(r Repo) (Repo, error) {
	switch {
	case r.App.IsZero():
		return r, nil
	case !r.Token.IsZero():
		return r, attest.BadInput.Errorf("%s has both a token and an app: keep one", r.Repo)
	case r.App.ID == "" || r.App.Key.IsZero():
		return r, attest.BadInput.Errorf("the app of %s needs an id and a key, as in app: {id: 12345, key: {file: app.pem}}", r.Repo)
	}
	d.apps[r.Repo] = &installation{driver: d, repo: r}
	r.Token = targets.Issued(d.apps[r.Repo])
	return r, nil
}

// Issue implements [targets.Issuer]. Like any credential the key is read at
// each use, so to remove or replace it takes effect at once.
func (i *installation) Issue() (string, error) {
	key, err := i.repo.App.Key.Read(i.driver.home)
	if err != nil {
		return "", err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if key == i.key && time.Until(i.expires) > renewBefore {
		return i.token, nil
	}
	minted, err := i.mint(key)
	if err != nil {
		return "", err
	}
	i.key, i.token, i.expires = key, minted.GetToken(), minted.GetExpiresAt().Time
	return i.token, nil
}

// doubt drops a repository's token after a failure that may mean it was revoked.
func (d *Driver) doubt(repo string, err error) {
	if i := d.apps[repo]; i != nil && attest.ReasonOf(err) == attest.Unavailable {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.expires = time.Time{}
	}
}

// mint asks for a token that reaches this repository and no other of the installation's.
func (i *installation) mint(key string) (*gh.InstallationToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), mintTimeout)
	defer cancel()
	jwt, err := appJWT(i.repo.App.ID, key, time.Now())
	if err != nil {
		return nil, err
	}
	a, err := i.driver.connect(i.repo, jwt)
	if err != nil {
		return nil, err
	}
	found, _, err := get(ctx, a, "installation of app "+i.repo.App.ID, func() (*gh.Installation, *gh.Response, error) {
		return a.Apps.GetRepositoryInstallation(ctx, a.owner, a.name)
	})
	if err != nil {
		return nil, err
	}
	minted, _, err := get(ctx, a, "token of app "+i.repo.App.ID, func() (*gh.InstallationToken, *gh.Response, error) {
		return a.Apps.CreateInstallationToken(ctx, found.GetID(), &gh.InstallationTokenOptions{Repositories: []string{a.name}})
	})
	if err != nil {
		return nil, err
	}
	if minted.GetToken() == "" {
		return nil, attest.Unavailable.Errorf("GitHub's reply lacks the token of app %s", i.repo.App.ID)
	}
	return minted, nil
}

// appJWT returns an app's proof of who it is. GitHub takes one that ends within
// ten minutes, so this one holds if the clocks differ by a minute.
func appJWT(id, pemKey string, now time.Time) (string, error) {
	parsed, _ := ssh.ParseRawPrivateKey([]byte(pemKey)) // its error may quote the text
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok || key == nil {
		return "", attest.BadInput.Errorf("the key of app %s is not an RSA private key in PEM: use the file that GitHub gave out", id)
	}
	claims, err := json.Marshal(map[string]any{"iss": id, "iat": now.Add(-time.Minute).Unix(), "exp": now.Add(8 * time.Minute).Unix()})
	if err != nil {
		return "", err
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	if err != nil {
		return "", attest.BadInput.Errorf("the key of app %s cannot sign: %v", id, err)
	}
	return signed + "." + encode(signature), nil
}
