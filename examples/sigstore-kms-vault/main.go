// Command sigstore-kms-vault is a Sigstore KMS plugin for the transit engine of
// HashiCorp Vault. It serves the references vault://MOUNT/KEY and
// vault://MOUNT/KEY@VERSION, with $VAULT_ADDR and $VAULT_TOKEN. The version is
// 1 unless it is given, so that a rotation in Vault changes no key in use.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
)

func main() {
	if err := serve(); err != nil {
		_ = handler.WriteErrorResponse(os.Stdout, err)
		os.Exit(1)
	}
}

func serve() error {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return err
	}
	if args.MethodName != common.PublicKeyMethodName && args.MethodName != common.SignMessageMethodName {
		return errors.New("this plugin only signs and gives public keys")
	}
	name, version, _ := strings.Cut(args.InitOptions.KeyResourceID, "@")
	key := transitKey{mount: path.Dir(name), name: path.Base(name)}
	if key.version, err = strconv.Atoi(cmp.Or(version, "1")); err != nil || key.mount == "." {
		return errors.New("want vault://MOUNT/KEY or vault://MOUNT/KEY@VERSION")
	}
	_, err = handler.Dispatch(os.Stdout, os.Stdin, args, key)
	return err
}

type transitKey struct {
	kms.SignerVerifier // for the methods that serve turns away

	mount, name string
	version     int
}

func (k transitKey) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	var data struct {
		Type string `json:"type"`
		Keys map[int]struct {
			Public string `json:"public_key"`
		} `json:"keys"`
	}
	if err := k.call(http.MethodGet, "keys", nil, &data); err != nil {
		return nil, err
	}
	public := data.Keys[k.version].Public
	switch {
	case public == "":
		return nil, fmt.Errorf("the key has no version %d", k.version)
	case data.Type == "ed25519":
		raw, err := base64.StdEncoding.DecodeString(public)
		return ed25519.PublicKey(raw), err
	}
	return cryptoutils.UnmarshalPEMToPublicKey([]byte(public))
}

func (k transitKey) SignMessage(message io.Reader, _ ...signature.SignOption) ([]byte, error) {
	input, err := io.ReadAll(message)
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(map[string]any{"input": input, "key_version": k.version})
	if err != nil {
		return nil, err
	}
	var data struct {
		Signature string `json:"signature"`
	}
	if err := k.call(http.MethodPost, "sign", request, &data); err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(strings.TrimPrefix(data.Signature, fmt.Sprintf("vault:v%d:", k.version)))
}

func (k transitKey) call(method, operation string, body []byte, data any) error {
	address := os.Getenv("VAULT_ADDR")
	if address == "" {
		return errors.New("VAULT_ADDR is not set")
	}
	address = strings.TrimRight(address, "/") + path.Join("/v1", k.mount, operation, k.name)
	request, err := http.NewRequestWithContext(context.Background(), method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Token", os.Getenv("VAULT_TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		Data   any      `json:"data"`
		Errors []string `json:"errors"`
	}{Data: data}
	err = json.NewDecoder(response.Body).Decode(&reply)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s from Vault: %s", response.Status, strings.Join(reply.Errors, "; "))
	}
	return err
}
