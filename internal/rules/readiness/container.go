package readiness

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// container names what is wrong with one container.
func (s *Scene) container(pod *core.Pod, status core.ContainerStatus, init bool) (trouble.Trouble, bool) {
	if waiting := status.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", ReasonPull, "RegistryUnavailable":
			return s.pull(pod, status), true
		case ReasonImageName, "ErrImageNeverPull":
			return trouble.New(trouble.Final, waiting.Reason, "%s", waiting.Message).BlamingInput(), true
		case ReasonConfig, "CreateContainerError":
			attempts := s.failures(pod.UID, func(e *core.Event) bool { return e.Reason == "Failed" && strings.Contains(e.Message, waiting.Message) })
			t := trouble.New(trouble.MayHeal, waiting.Reason, "container %q cannot start: %s", status.Name, waiting.Message)
			return counted(t.WithFault(run.FaultLacking), attempts), true
		}
	}
	ended, attempts := status.State.Terminated, int(status.RestartCount)+1
	switch {
	case ended != nil && ended.ExitCode == 0 && (init || pod.Spec.RestartPolicy != core.RestartPolicyAlways):
		return trouble.Trouble{}, false // it has done its work
	case status.State.Running != nil && s.settled(pod, status):
		return trouble.Trouble{}, false // whatever happened before, this life has lasted
	case status.State.Running != nil:
		attempts--
	}
	if ended = cmp.Or(ended, status.LastTerminationState.Terminated); ended == nil {
		return trouble.Trouble{}, false
	}
	name := fmt.Sprintf("container %q", status.Name)
	if init {
		name = "init " + name
	}
	t := counted(s.crash(pod, name, status.Name, ended), attempts)
	t.Recovering = status.State.Running != nil
	if init { // it often waits for something
		t.Fault = run.FaultLacking
	}
	return t, true
}

// crash goes by the reason and the events. The exit code alone misleads: 137 is any kill, and a liveness kill can be 0.
func (s *Scene) crash(pod *core.Pod, name, container string, ended *core.ContainerStateTerminated) trouble.Trouble {
	probe := s.warning(pod.UID, func(e *core.Event) bool {
		kills := strings.HasPrefix(e.Message, "Liveness probe") || strings.HasPrefix(e.Message, "Startup probe")
		return e.Reason == ReasonUnhealthy && kills && strings.Contains(e.InvolvedObject.FieldPath, "{"+container+"}")
	})
	signalled := slices.Contains([]int32{0, 2, 137, 143}, ended.ExitCode)
	switch {
	case ended.Reason == ReasonOOM:
		return trouble.New(trouble.MayHeal, ReasonOOM, "%s ran out of memory and was killed (OOMKilled)", name).BlamingInput()
	case ended.Reason == ReasonStart, ended.Reason == "ContainerCannotRun":
		_, cause, _ := strings.Cut(ended.Message, "container process: ")
		return trouble.New(trouble.MayHeal, ReasonStart, "%s cannot start: %s", name, cmp.Or(cause, ended.Message)).BlamingInput()
	case probe != nil && signalled:
		return trouble.New(trouble.MayHeal, ReasonLiveness, "%s was restarted: %s", name, probe.Message)
	case ended.ExitCode == 0:
		return trouble.New(trouble.MayHeal, ReasonCrash, "%s exited with code 0, but is meant to keep running", name)
	}
	return trouble.New(trouble.MayHeal, ReasonCrash, "%s crashed with exit code %d", name, ended.ExitCode)
}

// Registries and runtimes word these in many ways.
var (
	pullDenied   = regexp.MustCompile(`(?i)unauthorized|authoriz|authentica|access denied|forbidden|\b40[13] `)
	pullNotFound = regexp.MustCompile(`(?i)not ?found|manifest unknown|does not exist`)
	pullPreamble = regexp.MustCompile(`^.*(failed to resolve reference|[Ff]ailed to pull( and unpack)? image|Back-off pulling image) "[^"]*"(: )?`)
)

func (s *Scene) pull(pod *core.Pod, status core.ContainerStatus) trouble.Trouble {
	image := status.Image
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			image = container.Image
		}
	}
	failed := func(e *core.Event) bool {
		return strings.HasPrefix(e.Message, fmt.Sprintf("Failed to pull image %q", image))
	}
	known := s.Memory.of(pod, status.Name)
	detail := cmp.Or(pullPreamble.ReplaceAllString(status.State.Waiting.Message, ""), known.pullError)
	if event := s.warning(pod.UID, failed); event != nil && detail == "" { // older kubelets give no cause with the back-off
		detail = event.Message
	}
	detail = pullPreamble.ReplaceAllString(detail, "")
	t := trouble.New(trouble.MayHeal, ReasonPull, "image %q cannot be pulled: %s", image, cmp.Or(detail, "no reason is given"))
	switch said := strings.ReplaceAll(detail, image, ""); {
	case pullDenied.MatchString(said):
		t.Message = fmt.Sprintf("the registry refused image %q as unauthorized; %s: %s", image, pullSecrets(pod), detail)
	case pullNotFound.MatchString(said) && !strings.Contains(said, "dial "):
		t.Message, t.InInput = fmt.Sprintf("image %q was not found", image), true
	}
	return counted(t.WithFault(run.FaultImagePull), max(known.failedPulls, s.failures(pod.UID, failed)))
}

func pullSecrets(pod *core.Pod) string {
	var names []string
	for _, secret := range pod.Spec.ImagePullSecrets {
		names = append(names, fmt.Sprintf("%q", secret.Name))
	}
	if len(names) == 0 {
		return "the pod names no pull secret"
	}
	return "the pull secret " + strings.Join(names, " or ") + " is missing or not valid"
}
