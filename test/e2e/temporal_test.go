package e2e

import (
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	history "go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
)

func (w world) temporal() *connection.Conn {
	engine := &connection.Connector{Settings: connection.Settings{EngineDir: w.home, Program: belayProgram}}
	w.t.Cleanup(engine.Close)
	conn, err := engine.Connect(background)
	require.NoError(w.t, err)
	return conn
}

func (w world) workflowID() (id string) {
	w.until(func() bool {
		id = w.status().WorkflowID
		return id != ""
	}, "for the run to have a workflow")
	return id
}

// newWorkflowID is the one that this build gives to a run that it starts.
func (w world) newWorkflowID() string {
	id, err := w.cluster().Identify(background)
	require.NoError(w.t, err)
	return run.WorkflowID(w.cluster().Name(), id.String(), w.namespace, "shop")
}

func (w world) events(workflowID string) (events []*history.HistoryEvent) {
	const all = enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT
	pages := w.temporal().GetWorkflowHistory(background, workflowID, "", false, all)
	for pages.HasNext() {
		event, err := pages.Next()
		require.NoError(w.t, err)
		events = append(events, event)
	}
	return events
}

// history is the run's whole history as text, payloads included.
func (w world) history() string {
	return prototext.Format(&history.History{Events: w.events(w.workflowID())})
}

// signals is the payloads of the run's signals of one name.
func (w world) signals(name string) (payloads string) {
	for _, event := range w.events(w.workflowID()) {
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == name {
			payloads += string(signal.GetInput().GetPayloads()[0].GetData())
		}
	}
	return payloads
}

// temporalCLI runs Temporal's own CLI with the exports of `belay engine env`.
func (w world) temporalCLI(args ...string) *process {
	const script = `eval "$("$0" engine env)" && exec "$@"`
	return w.spawn("sh", append([]string{"-c", script, belayProgram, w.temporalProgram()}, args...)...)
}

func (w world) signal(name string, args ...string) {
	w.t.Helper()
	signal := []string{"workflow", "signal", "--workflow-id", w.workflowID(), "--name", name}
	w.temporalCLI(append(signal, args...)...).exits(0)
}
