package oidc

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// What GitHub Actions sets for a job that has the permission id-token: write.
const (
	githubURL   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	githubToken = "ACTIONS_ID_TOKEN_REQUEST_TOKEN" //nolint:gosec // its name, not its value
)

// A Source gives a job's token. One that can choose the token's audience uses this one.
type Source func(ctx context.Context, audience string) (string, error)

// Find returns the token that was handed to a job, if it names one, or else GitHub's source.
func Find(given targets.Secret) (Source, error) {
	if strings.Contains(given.Env, ".") {
		return nil, attest.BadInput.Errorf("--token-env takes the name of a variable, and not its value")
	}
	if strings.HasPrefix(given.File, "eyJ") && strings.Count(given.File, ".") == 2 {
		return nil, attest.BadInput.Errorf("--token-file takes the name of a file, and not a token")
	}
	if !given.IsZero() {
		token, err := given.Read("")
		if err == nil {
			_, err = issuerOf(token) // so that no other secret is sent by mistake
		}
		return func(context.Context, string) (string, error) { return token, nil }, err
	}
	if os.Getenv(githubURL) == "" || os.Getenv(githubToken) == "" {
		return nil, attest.BadInput.Errorf("this job has no token: on GitHub Actions give it the permission `id-token: write`, and elsewhere pass --token-env or --token-file")
	}
	return fromGitHub, nil
}

func fromGitHub(ctx context.Context, audience string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, os.Getenv(githubURL)+"&audience="+url.QueryEscape(audience), nil)
	if err != nil {
		return "", attest.BadInput.Errorf("$%s is not a URL", githubURL)
	}
	client, err := Config{URL: os.Getenv(githubURL), Token: targets.Secret{Env: githubToken}}.client("")
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", attest.Unavailable.Errorf("GitHub gave this job no token: %v", errors.Unwrap(err))
	}
	defer response.Body.Close()
	var reply struct {
		Value string `json:"value"`
	}
	if json.UnmarshalRead(response.Body, &reply) != nil || reply.Value == "" {
		return "", attest.Unavailable.Errorf("GitHub's answer holds no token")
	}
	return reply.Value, nil
}
