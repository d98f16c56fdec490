package countersign_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/countersign/countersign"
)

func Example() {
	dir, remove := exampleHome()
	defer remove()
	ctx := context.Background()

	agent, err := countersign.Open(dir, nil)
	check(err)
	defer agent.Close()
	action, err := agent.Propose(ctx, countersign.Call{Tool: "pay", Arguments: map[string]string{"order": "ord_1042"}})
	check(err)
	fmt.Println(action.State, "for", action.Approvers)

	// This is usually another program, on another machine.
	alice, err := countersign.Open(dir, &countersign.Options{As: "alice", Passphrase: "hers"})
	check(err)
	defer alice.Close()
	review, err := alice.Review(ctx, action.ID)
	check(err)
	fmt.Println(review.Actor, "wants to", review.Tool, review.Fields["order"])
	_, err = alice.Approve(ctx, review, "it was delivered")
	check(err)

	result, err := agent.Run(ctx, action.ID, time.Minute)
	check(err)
	packet, err := agent.Packet(ctx, action.ID)
	check(err)
	fmt.Println(result.Outcome, "by", result.By, len(packet) > 0)

	_, err = agent.Run(ctx, action.ID, 0)
	fmt.Println("a second run is refused:", errors.Is(err, countersign.ErrRefused))
	// Output:
	// waiting for [alice]
	// agent wants to pay ord_1042
	// confirmed by gateway true
	// a second run is refused: true
}

func ExampleClient_Guard() {
	dir, remove := exampleHome()
	defer remove()
	ctx := context.Background()
	agent, err := countersign.Open(dir, nil)
	check(err)
	defer agent.Close()

	call := countersign.Call{Tool: "deploy", Arguments: map[string]string{"env": "prod"}, ID: "call_7"}
	deploy := func(string) ([]byte, error) {
		fmt.Println("deploying")
		return []byte("v42"), nil
	}
	for range 3 {
		result, err := agent.Guard(ctx, call, deploy)
		if errors.Is(err, countersign.ErrWaiting) {
			fmt.Println("waits for", result.Approvers)
			aliceApproves(dir, result.ID)
			continue
		}
		check(err)
		fmt.Printf("%s by %s: %s, repeated: %t\n", result.Outcome, result.By, result.Reply, result.Repeated)
	}
	// Output:
	// waits for [alice]
	// deploying
	// succeeded by host: v42, repeated: false
	// succeeded by host: v42, repeated: true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
