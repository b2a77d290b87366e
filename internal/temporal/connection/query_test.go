package connection

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
)

// unreliable meets its first query with a fault, and answers the others.
type unreliable struct {
	client.Client
	code  func(context.Context) error
	asked int
}

func (u *unreliable) QueryWorkflowWithOptions(
	ctx context.Context, _ *client.QueryWorkflowWithOptionsRequest,
) (*client.QueryWorkflowWithOptionsResponse, error) {
	u.asked++
	if u.asked == 1 {
		return nil, u.code(ctx)
	}
	return &client.QueryWorkflowWithOptionsResponse{}, nil
}

func TestOnlyAQueryThatGetsNoAnswerIsAskedAgain(t *testing.T) {
	unknown := errors.New("no such query")
	silent := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for name, c := range map[string]struct {
		code     func(context.Context) error
		patience time.Duration
		asked    int
		err      error
	}{
		"lost":                 {silent, time.Minute, 2, nil},
		"refused":              {func(context.Context) error { return unknown }, time.Minute, 1, unknown},
		"the caller has ended": {silent, 4 * time.Second, 1, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.patience)
				defer cancel()
				temporal := &unreliable{code: c.code}
				_, err := (&Conn{Client: temporal}).Query(ctx, &client.QueryWorkflowWithOptionsRequest{})
				require.ErrorIs(t, err, c.err)
				require.Equal(t, c.asked, temporal.asked)
			})
		})
	}
}
