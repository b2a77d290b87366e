package wait

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestAnEarlyWatchIsUsedOnlyIfItStartsNoLaterThanTheList(t *testing.T) {
	open := func(context.Context, meta.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	from := source{watch: open}
	for listed, isUsed := range map[string]bool{"9": false, "10": true, "100": true, "opaque": false} {
		early := (&observer{seenVersion: "10"}).watchEarly(t.Context(), from, meta.ListOptions{}, &feed{})
		require.Equal(t, isUsed, early(listed) != nil, listed)
	}
}

func TestAnEarlyWatchDoesNotUndoWhatTheListHasShown(t *testing.T) {
	service := func(name, version string) *core.Service {
		return &core.Service{ObjectMeta: meta.ObjectMeta{Name: name, ResourceVersion: version}}
	}
	f := &feed{objects: map[string]meta.Object{"a": service("a", "20")}}
	events := watch.NewRaceFreeFake()
	events.Modify(service("a", "11"))
	events.Delete(service("a", "12"))
	events.Add(service("b", "21"))
	events.Stop()

	require.True(t, (&observer{}).takeEvents(events, f, "20"))
	require.Equal(t, map[string]meta.Object{"a": service("a", "20"), "b": service("b", "21")}, f.objects)
}
