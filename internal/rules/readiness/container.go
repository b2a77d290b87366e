package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// diagnoseContainer names what is wrong with one container, if anything is.
func (s *Scene) diagnoseContainer(pod *core.Pod, status core.ContainerStatus, isInit bool) (trouble.Trouble, bool) {
	if t, found := s.cannotStart(pod, status); found {
		return t, true
	}
	running := status.State.Running != nil
	lastExit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	switch {
	case lastExit == nil, hasCompleted(pod, status, isInit), WasStoppedWithPod(pod, status.Name):
		return trouble.Trouble{}, false
	case running && s.settled(pod, status):
		return trouble.Trouble{}, false // whatever happened before, it has now stayed up
	}

	failures := int(status.RestartCount)
	if !running {
		failures++ // the last has not been followed by a restart yet
	}
	name := fmt.Sprintf("container %q", status.Name)
	if isInit {
		name = "init " + name
	}
	t := withAttempts(s.crash(pod, name, status.Name, lastExit), failures)
	t.Recovering = running
	if isInit { // it often waits for something
		t.ErrorCode = run.CodeLacking
	}
	return t, true
}

// cannotStart names what keeps a waiting container from being created.
func (s *Scene) cannotStart(pod *core.Pod, status core.ContainerStatus) (trouble.Trouble, bool) {
	waiting := status.State.Waiting
	if waiting == nil {
		return trouble.Trouble{}, false
	}
	switch waiting.Reason {
	case "ErrImagePull", ReasonPull, "RegistryUnavailable":
		return s.pullFailure(pod, status), true
	case ReasonImageName, "ErrImageNeverPull":
		return trouble.New(trouble.Final, waiting.Reason, "%s", waiting.Message).BlamingInput(), true
	case ReasonConfig, "CreateContainerError":
		attempts := s.countWarnings(pod.UID, func(e *core.Event) bool {
			return e.Reason == "Failed" && strings.Contains(e.Message, waiting.Message)
		})
		message := fmt.Sprintf("container %q cannot start: %s", status.Name, waiting.Message)
		t := trouble.New(trouble.MayHeal, waiting.Reason, "%s", message)
		return withAttempts(t.WithCode(run.CodeLacking), attempts), true
	}
	return trouble.Trouble{}, false
}

// hasCompleted reports whether a container that is meant to end has done its work.
func hasCompleted(pod *core.Pod, status core.ContainerStatus, isInit bool) bool {
	meantToEnd := isInit || pod.Spec.RestartPolicy != core.RestartPolicyAlways && !isSidecar(pod, status.Name)
	ended := status.State.Terminated
	return meantToEnd && ended != nil && ended.ExitCode == 0
}

// crash goes by the reason and the events. The exit code alone misleads: 137 is any kill, and a liveness kill can be 0.
func (s *Scene) crash(pod *core.Pod, name, container string, ended *core.ContainerStateTerminated) trouble.Trouble {
	failedProbe := s.latestWarning(pod.UID, isProbeFailureOf(container, "Liveness probe", "Startup probe"))
	maybeKilled := slices.Contains([]int32{0, 2, 137, 143}, ended.ExitCode)
	switch {
	case ended.Reason == ReasonOOM:
		t := trouble.New(trouble.MayHeal, ReasonOOM, "%s ran out of memory and was killed (OOMKilled)", name)
		return t.BlamingInput()
	case ended.Reason == ReasonStart, ended.Reason == "ContainerCannotRun":
		_, cause, _ := strings.Cut(ended.Message, "container process: ")
		t := trouble.New(trouble.MayHeal, ReasonStart, "%s cannot start: %s", name, cmp.Or(cause, ended.Message))
		return t.BlamingInput()
	case failedProbe != nil && maybeKilled:
		return trouble.New(trouble.MayHeal, ReasonLiveness, "%s was restarted: %s", name, failedProbe.Message)
	case ended.ExitCode == 0:
		return trouble.New(trouble.MayHeal, ReasonCrash, "%s exited with code 0, but is meant to keep running", name)
	}
	return trouble.New(trouble.MayHeal, ReasonCrash, "%s crashed with exit code %d", name, ended.ExitCode)
}
