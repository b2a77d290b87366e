package connection

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/mocks"
)

func TestOnlyAnUpdateThatWasDiscardedIsSentAgain(t *testing.T) {
	discarded := serviceerror.NewWorkflowNotReady("unexpected workflow task failure")
	closed := serviceerror.NewNotFound("workflow update was aborted by closing workflow")
	for name, c := range map[string]struct {
		code        error
		times, sent int
		err         error
	}{
		"discarded once":          {discarded, 1, 2, nil},
		"its tasks keep failing":  {discarded, 100, 4, discarded},
		"the workflow has closed": {closed, 1, 1, closed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				handle := &mocks.WorkflowUpdateHandle{}
				handle.On("Get", mock.Anything, nil).Return(nil)
				temporal := &mocks.Client{}
				temporal.On("UpdateWorkflow", mock.Anything, mock.Anything).Return(nil, c.code).Times(c.times)
				temporal.On("UpdateWorkflow", mock.Anything, mock.Anything).Return(handle, nil)
				err := (&Conn{Client: temporal}).Update(t.Context(), client.UpdateWorkflowOptions{}, nil)
				require.ErrorIs(t, err, c.err)
				temporal.AssertNumberOfCalls(t, "UpdateWorkflow", c.sent)
			})
		})
	}
}
