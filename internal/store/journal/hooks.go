package journal

import (
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// HookRun is the intent to create a hook once, written before it is created.
type HookRun struct {
	// Stamp marks the object that this intent led to, and Object says where to look for it.
	Stamp  string     `json:"stamp"`
	Object object.Ref `json:"object"`
	// Retries is the step's count when the result was seen, and Reruns is its count at the intent.
	Retries int `json:"try,omitempty"`
	Reruns  int `json:"redo,omitempty"`
	// SeenRunning is set once one of the hook's containers has been seen to start.
	SeenRunning bool `json:"seenRunning,omitempty"`
	// Replacing is set once the hook, which never started, is being deleted for its new version.
	Replacing bool `json:"retired,omitempty"`
	// Result is empty until the hook has succeeded, has failed or is gone.
	Result   run.HookProgress `json:"result,omitempty"`
	Evidence run.Evidence     `json:"evidence,omitzero"`
	// Logs are those of a success, if the chart asks for them.
	Logs    []release.Log `json:"logs,omitempty"`
	Started time.Time     `json:"started"`
	Ended   time.Time     `json:"ended,omitzero"`
}

// Progress is how far the hook was seen to get.
func (h HookRun) Progress() run.HookProgress {
	switch {
	case h.Result != "":
		return h.Result
	case h.SeenRunning:
		return run.HookStarted
	}
	return run.HookCreated
}

// AllowsRerun reports whether the step may create the hook once more.
func (h HookRun) AllowsRerun(step run.Step) bool { return h.Reruns < step.Reruns }

// NoteHook stores the entry of a step's hook.
func (j *Journal) NoteHook(step run.Step, entry HookRun) {
	if j.Hooks == nil {
		j.Hooks = map[string]HookRun{}
	}
	j.Hooks[step.HookKey()] = entry
}
