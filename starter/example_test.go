package starter_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// Start a run, and wait until it ends or holds. examples/sdk is a whole program.
func Example() {
	ctx := context.Background()
	client, err := starter.New(starter.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	run, err := client.Start(ctx, release.Spec{
		Release: "shop",
		Source:  release.Source{Ref: "./chart"},
		Values:  release.Values{"replicas": 3},
	})
	if open, ok := errors.AsType[*starter.OpenRunError](err); ok {
		fmt.Println("another run is", open.Status.Phase)
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	status, err := run.Wait(ctx)
	if err == nil && status.Phase.Held() {
		fmt.Println(status.Cause, "- the choices are", status.Hold.Choices)
	}
}

// Answer the very hold that was looked at. If someone else was quicker, the decision is refused.
func ExampleClient_Decide() {
	ctx := context.Background()
	client, err := starter.New(starter.Config{KubeContext: "prod"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	status, err := client.Status(ctx, "", "shop")
	if errors.Is(err, starter.ErrNotFound) || status.Hold == nil {
		return
	}
	_, err = client.Decide(
		ctx,
		"",
		"shop",
		release.ActionRetry,
		release.Answer{Hold: status.Hold.ID, Reason: "the Secret is there now"},
	)
	if refused, ok := errors.AsType[*starter.RefusedError](err); ok {
		fmt.Println(refused)
	}
}

// Fix all the members that one cause holds.
func ExampleFleets_Decide() {
	ctx := context.Background()
	fleets := starter.NewFleets(starter.Config{}, starter.FleetOptions{})
	defer fleets.Close()

	rollout, err := fleets.Decide(ctx, "shop", release.ActionFix, release.FleetAnswer{
		Cause: "OOMKilled", Answer: release.Answer{Values: release.Values{"memory": "1Gi"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	status, err := rollout.Wait(ctx)
	fmt.Println(status.Phase, err)
}
