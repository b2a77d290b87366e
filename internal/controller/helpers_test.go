package controller

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
)

func named(name string) resource.Key { return resource.Key{Name: name} }

// woken collects the names of the resources that were woken.
type woken struct {
	mu    sync.Mutex
	names []string
}

func (w *woken) wake(key resource.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names = append(w.names, key.Name)
}

func (w *woken) take() (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	names, w.names = w.names, nil
	return names
}

func TestSlotsGoToThoseWhoAskedFirst(t *testing.T) {
	var w woken
	s := newSlots(1, w.wake)
	require.True(t, s.take(named("a"), noon))
	for _, name := range []string{"b", "c", "d", "b"} {
		require.False(t, s.take(named(name), noon))
	}
	require.True(t, s.isFresh(named("a"), noon.Add(time.Second)))
	require.False(t, s.isFresh(named("a"), noon.Add(slotLifetime)))
	s.release(named("b"))
	require.Empty(t, w.take())
	s.release(named("a"))
	require.Equal(t, []string{"c"}, w.take())
	require.False(t, s.take(named("a"), noon))
	require.True(t, s.take(named("c"), noon))
}

// fakeCharts has a chart's files be the present version. A repository at the host "hangs" never answers.
func fakeCharts(t *testing.T, w *woken, version *string) *charts {
	c := newCharts(t.Context(), w.wake)
	c.fetch = func(p source.Published, ctx context.Context) (*bundle.Source, error) {
		if hostOf(p) == "hangs" {
			<-ctx.Done()
			return nil, trouble.Outage("no answer")
		}
		return &bundle.Source{Files: []bundle.File{{Data: []byte(*version + p.Login.Password)}}}, nil
	}
	return c
}

func TestADownloadIsSharedOnlyWithTheSameLoginAndIsRepeatedEachInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w woken
		version := "1"
		c := fakeCharts(t, &w, &version)
		get := func(name, password string) (string, error) {
			published := source.Published{Repo: "https://charts", Login: source.Login{Password: password}}
			chart, err := c.get(named(name), published, time.Time{}, time.Minute)
			synctest.Wait()
			return chart.Pin, err
		}
		_, err := get("a", "secret")
		require.ErrorIs(t, err, errFetching)
		require.Equal(t, []string{"a"}, w.take())
		first, err := get("b", "secret")
		require.NoError(t, err)
		_, err = get("c", "")
		require.ErrorIs(t, err, errFetching)
		w.take()

		time.Sleep(time.Minute)
		_, _ = get("a", "secret")
		require.Empty(t, w.take(), "the chart is the same")
		version = "2"
		time.Sleep(time.Minute)
		stale, _ := get("a", "secret")
		require.Equal(t, first, stale)
		require.ElementsMatch(t, []string{"a", "b"}, w.take())

		for _, name := range []string{"a", "b", "c"} {
			c.forget(named(name))
		}
		require.Empty(t, c.all)
	})
}

func TestAHostThatHangsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w woken
		c := fakeCharts(t, &w, new("1"))
		for i := range 2 * mostFetches {
			hanging := source.Published{Repo: "https://hangs", Chart: fmt.Sprint(i)}
			_, _ = c.get(named(fmt.Sprint(i)), hanging, noon, time.Hour)
		}
		_, _ = c.get(named("good"), source.Published{Repo: "https://charts"}, noon, time.Hour)
		synctest.Wait()
		require.Equal(t, []string{"good"}, w.take())
	})
}
