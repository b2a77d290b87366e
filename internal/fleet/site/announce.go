package site

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/step/notify"
)

// announce posts one piece of news to the webhook that the file was applied with, or else to the site's own. It drops
// news that is no longer true.
func (s Site) announce(ctx context.Context, task fleet.Task) error {
	store, cluster, err := s.store(task.Fleet, task.Home)
	if err != nil {
		return err
	}
	reply, err := store.Read(ctx, false)
	state := reply.Packed.State
	if err != nil || state == nil {
		return err
	}
	shared, err := s.unpacked(ctx, task, state.Shared)
	if err != nil {
		return err
	}
	hook := cmp.Or(shared.Notify, s.Webhook)
	message, isStillTrue := task.News.Message(state.Status(time.Now()))
	if hook.URL == "" || !isStillTrue {
		return nil
	}
	return notify.Post(ctx, cluster.Caller.Transport(), hook,
		notify.Message{Document: message, Lines: message.Lines(), Link: message.Link})
}
