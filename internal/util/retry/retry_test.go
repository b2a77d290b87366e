package retry

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
)

func TestTheLastTrysErrorIsReturned(t *testing.T) {
	conflict := errors.New("conflict")
	isConflict := func(err error) bool { return errors.Is(err, conflict) }
	for name, tries := range map[string][]error{
		"success":        {conflict, nil},
		"a timeout":      {conflict, context.DeadlineExceeded},
		"a cancellation": {conflict, context.Canceled},
		"no tries left":  {conflict, conflict, conflict},
	} {
		t.Run(name, func(t *testing.T) {
			made := 0
			err := OnError(wait.Backoff{Steps: 3}, isConflict, func() error {
				made++
				return tries[made-1]
			})
			require.Len(t, tries, made)
			require.ErrorIs(t, err, tries[made-1])
		})
	}
}
