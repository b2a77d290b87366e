package kube

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// Delete deletes that very object, and never a later one of the same name.
func (c *Cluster) Delete(ctx context.Context, live manifest.Object, options meta.DeleteOptions) error {
	client, err := c.ClientFor(ctx, manifest.RefOf(live))
	if err != nil {
		return err
	}
	options.Preconditions = meta.NewUIDPreconditions(string(live.GetUID()))
	if options.PropagationPolicy == nil {
		options.PropagationPolicy = new(meta.DeletePropagationBackground)
	}
	err = client.Delete(ctx, live.GetName(), options)
	if apierrors.IsConflict(err) { // another object has the name by now
		return nil
	}
	return IgnoreNotFound(err)
}

// DeleteAndWait deletes the object, and returns once its name is free.
func (c *Cluster) DeleteAndWait(
	ctx context.Context, live manifest.Object, options meta.DeleteOptions, timeout time.Duration,
) error {
	if err := c.Delete(ctx, live, options); err != nil {
		return err
	}
	return c.AwaitGone(ctx, live, timeout)
}

// AwaitGone waits for a deleted object to go. If that takes too long, the error names its finalizers.
func (c *Cluster) AwaitGone(ctx context.Context, deleted manifest.Object, timeout time.Duration) error {
	left, err := c.PollGone(ctx, deleted, timeout)
	if err != nil || left == nil {
		return err
	}
	return trouble.New(trouble.Final, run.ReasonTimeout,
		"it was deleted %s ago and is still there; its finalizers are [%s]",
		timeout, strings.Join(left.GetFinalizers(), ", "))
}

// PollGone looks at a deleted object until it is gone or the time is up, and returns it if it is still there.
func (c *Cluster) PollGone(
	ctx context.Context, deleted manifest.Object, timeout time.Duration,
) (left manifest.Object, _ error) {
	deadline := time.Now().Add(timeout)
	err := apiwait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		live, err := c.GetAnyVersion(ctx, manifest.RefOf(deleted))
		if err != nil || live == nil || live.GetUID() != deleted.GetUID() {
			return true, err
		}
		if time.Now().After(deadline) {
			left = live
		}
		return left != nil, nil
	})
	return left, err
}
