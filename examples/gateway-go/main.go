// This is a whole gateway for the policy in ../refund, in gateway.go. Its key is
// the one that `countersign join --role gateway` made.
package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/keys"
)

func main() {
	if err := start(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(attest.ExitCode(err))
	}
}

func start(args []string) error {
	if len(args) != 5 {
		return errors.New("usage: gateway-go AUTHORITY_URL FINGERPRINT KEY_FILE REFUNDS_URL ACTION")
	}
	key, err := readKey(args[2])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return run(ctx, args[0], attest.ID(args[1]), key, args[2]+".checkpoint", refunds(args[3]), attest.ID(args[4]))
}

func readKey(path string) (attest.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		private, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := private.(crypto.Signer); ok {
			return keys.NewSigner(signer)
		}
	}
	return nil, errors.New(path + " is not an unencrypted PKCS #8 key")
}
