package keys_test

import (
	"fmt"
	"log"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/keys"
)

func Example() {
	// The fingerprint comes from the deployment, by some other way than the packet.
	fingerprint, packet, id := examplePacket()

	set, err := attest.Parse(packet)
	if err != nil {
		log.Fatal(err)
	}
	roots, err := keys.OpenRoots(fingerprint, set)
	if err != nil {
		log.Fatal(err)
	}
	statement, err := set.Get(id)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := roots.Signer(set, statement)
	if err != nil {
		log.Fatal(err)
	}
	// Whether the key was since revoked is for package revocation to say.
	fmt.Println(signer.Principal(), "signed it as", signer.Role())
	// Output: agent signed it as actor
}

func examplePacket() (fingerprint attest.ID, packet []byte, id attest.ID) {
	first := sign(root(nil, 1, ann), by(ann))
	cert := sign(certificate(first), by(ann))
	proposed := sign(action(cert), by(agent))
	return first.ID(), attest.NewSet(first, cert, proposed).Bytes(), proposed.ID()
}
