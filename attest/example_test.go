package attest_test

import (
	"crypto/ed25519"
	"fmt"
	"log"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/keys"
)

func Example() {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, _ := keys.NewSigner(private)
	verifier, _ := keys.NewVerifier(public)

	sent, err := attest.New([]byte(`{"_type":"https://in-toto.io/Statement/v1"}`)).Sign(signer)
	if err != nil {
		log.Fatal(err)
	}
	file := attest.NewSet(sent).Bytes()

	set, err := attest.Parse(file)
	if err != nil {
		log.Fatal(err)
	}
	for received := range set.All() {
		statement, err := received.Open(verifier)
		fmt.Println(string(statement), err)
	}
	// Output: {"_type":"https://in-toto.io/Statement/v1"} <nil>
}

func ExampleReasonOf() {
	public, _, _ := ed25519.GenerateKey(nil)
	verifier, _ := keys.NewVerifier(public)

	_, err := attest.New([]byte(`{}`)).Open(verifier)
	fmt.Println(attest.ReasonOf(err), attest.ExitCode(err))
	// Output: signature_invalid 1
}
