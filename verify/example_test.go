package verify_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/verify"
)

func ExamplePacket() {
	data, err := os.ReadFile("../testdata/conformance/plain.intoto.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	packet, err := attest.Parse(data)
	if err != nil {
		log.Fatal(err)
	}
	report := verify.Packet(packet, verify.Options{
		Root: "sha256:f22b7e84532ffaaf92d6117357c1c307e3ee5a13a264ea9950e090dd3293fbfb",
		Now:  time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), // time.Now(), for a fresh packet
	})
	if err := report.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict, report.Action.Tool, report.Action.Fields["amount"])
	for _, d := range report.Action.Decisions {
		fmt.Println("approved by", d.Approver)
	}
	// Output:
	// valid refund 12.50
	// approved by alice
	// approved by bob
}
