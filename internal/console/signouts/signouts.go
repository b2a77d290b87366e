// Package signouts stores the console's ended sessions in a ConfigMap. That makes a copy of a cookie useless once its
// owner has signed out, at every replica and after a restart. The IDs in the ConfigMap cannot be used to sign in.
package signouts

import (
	"context"
	"fmt"
	"maps"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/retry"
)

const timeout = 10 * time.Second

// List is that ConfigMap. Each key is a session's ID, and its value says until when that must be kept.
type List struct {
	ConfigMaps typed.ConfigMapInterface
	Name       string
}

// Has asks the cluster each time.
func (l List) Has(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := l.ConfigMaps.Get(ctx, l.Name, meta.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("asking the cluster whether you are still signed in: %w", err)
	}
	return err == nil && found.Data[id] != "", nil
}

// Add also drops the sessions whose time has passed.
func (l List) Add(ctx context.Context, id string, until time.Time) error {
	return l.update(ctx, map[string]string{id: until.UTC().Format(time.RFC3339)})
}

// Check makes sure that the list can be read and written.
func (l List) Check(ctx context.Context) error { return l.update(ctx, nil) }

func (l List) update(ctx context.Context, added map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	backoff := apiwait.Backoff{Duration: 20 * time.Millisecond, Jitter: 1, Steps: 10}
	err := retry.OnError(backoff, isRace, func() error {
		list, err := l.ConfigMaps.Get(ctx, l.Name, meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			empty := &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: l.Name}}
			list, err = l.ConfigMaps.Create(ctx, empty, meta.CreateOptions{})
		}
		if err != nil {
			return err
		}
		kept := map[string]string{}
		for id, written := range list.Data {
			if until, err := time.Parse(time.RFC3339, written); err == nil && time.Now().Before(until) {
				kept[id] = written
			}
		}
		maps.Copy(kept, added)
		list.Data = kept
		_, err = l.ConfigMaps.Update(ctx, list, meta.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("keeping sign-outs in the ConfigMap %s: %w", l.Name, err)
	}
	return nil
}
