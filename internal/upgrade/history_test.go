package upgrade

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func stored(t *testing.T, name string) []*historypb.HistoryEvent {
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history.GetEvents()
}

func TestEveryReleasesExecutionIsReplacedByOneForTheSameRun(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		history := stored(t, file)
		require.True(t, isOfEarlierVersion(history), file)
		require.False(t, isOfEarlierVersion(history[:2]), "no worker has begun it")
		next, err := takeoverOf(history, release.Paused)
		require.NoError(t, err)
		start := next.request.Start
		require.NotEmpty(t, start.JournalUID, file)
		require.NotEmpty(t, start.Credentials, file)
		require.False(t, start.New, file)
		id := history[0].GetWorkflowExecutionStartedEventAttributes().GetOriginalExecutionRunId()
		require.Equal(t, run.Replaced{Execution: id, HasBegun: true, HadStopped: true}, *start.Replaces, file)
		require.Empty(t, next.unread, file)
	}
}

func TestASignalIsNeitherLostNorRepeated(t *testing.T) {
	history := stored(t, "testdata/1536efd-gate.json")
	last := int64(len(history))
	signal := &historypb.HistoryEvent{
		EventId: last + 1,
		Attributes: &historypb.HistoryEvent_WorkflowExecutionSignaledEventAttributes{
			WorkflowExecutionSignaledEventAttributes: &historypb.WorkflowExecutionSignaledEventAttributes{
				SignalName: "pause", Input: &common.Payloads{},
			},
		},
	}
	taskThatSaw := func(id int64) *historypb.HistoryEvent {
		return &historypb.HistoryEvent{
			EventType: enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED,
			Attributes: &historypb.HistoryEvent_WorkflowTaskCompletedEventAttributes{
				WorkflowTaskCompletedEventAttributes: &historypb.WorkflowTaskCompletedEventAttributes{
					StartedEventId: id,
				},
			},
		}
	}
	unseen, err := takeoverOf(append(slices.Clone(history), signal, taskThatSaw(last)), release.Running)
	require.NoError(t, err)
	require.Len(t, unseen.unread, 1)
	require.False(t, unseen.request.Start.Replaces.HadStopped)

	seen, err := takeoverOf(append(slices.Clone(history), signal, taskThatSaw(last+2)), release.Running)
	require.NoError(t, err)
	require.Empty(t, seen.unread)
	require.True(t, seen.request.Start.Replaces.HadStopped, "the pause was still waiting for its step")
}

func TestAReplacementReadsTheJournalInPlaceOfTheStateThatTheRunBeganWith(t *testing.T) {
	history := stored(t, "testdata/1536efd-gate.json")
	input, err := converter.GetDefaultDataConverter().ToPayloads(run.Request{
		Start: run.StartOptions{New: true, Opened: &run.State{}},
	})
	require.NoError(t, err)
	history[0].GetWorkflowExecutionStartedEventAttributes().Input = input
	next, err := takeoverOf(history, release.Paused)
	require.NoError(t, err)
	require.Nil(t, next.request.Start.Opened)
}
