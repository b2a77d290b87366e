// Command sdk deploys a release through the Go SDK, and approves its plan unless that deletes something.
//
//	sdk NAMESPACE NAME SOURCE
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: sdk NAMESPACE NAME SOURCE")
	}
	spec := release.Spec{
		Namespace: os.Args[1],
		Release:   os.Args[2],
		Source:    release.Source{Ref: os.Args[3]},
		Options:   release.Options{RequireApproval: true},
	}
	status, err := deploy(context.Background(), spec)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("revision", status.Revision, "is", status.Phase)
}

func deploy(ctx context.Context, spec release.Spec) (status release.Status, err error) {
	client, err := starter.New(starter.Config{})
	if err != nil {
		return status, err
	}
	defer client.Close()

	run, err := client.Start(ctx, spec)
	if err != nil {
		return status, err
	}
	status, err = run.Wait(ctx)
	if err != nil || status.Phase != release.AwaitingApproval {
		return status, err
	}
	action := release.ActionApprove
	if slices.ContainsFunc(status.Changes, isDeletion) {
		action = release.ActionAbort
	}
	run, err = client.Decide(ctx, spec.Namespace, spec.Release, action, release.Answer{Hold: status.Hold.ID})
	if err != nil {
		return status, err
	}
	return run.Wait(ctx)
}

func isDeletion(change release.Change) bool { return change.Action == release.Delete }
