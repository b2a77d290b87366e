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

// Registries and runtimes word these in many ways.
var (
	pullDenied   = regexp.MustCompile(`(?i)unauthorized|authoriz|authentica|access denied|forbidden|\b40[13] `)
	pullNotFound = regexp.MustCompile(`(?i)not ?found|manifest unknown|does not exist`)
	pullPreamble = regexp.MustCompile(
		`^.*(failed to resolve reference|[Ff]ailed to pull( and unpack)? image|Back-off pulling image) "[^"]*"(: )?`)
)

// pullFailure says why a container's image cannot be pulled.
func (s *Scene) pullFailure(pod *core.Pod, status core.ContainerStatus) trouble.Trouble {
	image := imageOf(pod, status)
	isFailedPull := func(e *core.Event) bool {
		return strings.HasPrefix(e.Message, fmt.Sprintf("Failed to pull image %q", image))
	}
	history := s.Memory.of(pod, status.Name)

	detail := cmp.Or(pullPreamble.ReplaceAllString(status.State.Waiting.Message, ""), history.pullError)
	if event := s.latestWarning(pod.UID, isFailedPull); event != nil && detail == "" {
		detail = event.Message // older kubelets give no cause with the back-off
	}
	detail = pullPreamble.ReplaceAllString(detail, "")

	shown := cmp.Or(detail, "no reason is given")
	t := trouble.New(trouble.MayHeal, ReasonPull, "image %q cannot be pulled: %s", image, shown)
	withoutImage := strings.ReplaceAll(detail, image, "") // its name may hold any word
	switch {
	case pullDenied.MatchString(withoutImage):
		t.Message = fmt.Sprintf("the registry refused image %q as unauthorized; %s: %s",
			image, pullSecrets(pod), detail)
	case pullNotFound.MatchString(withoutImage) && !strings.Contains(withoutImage, "dial "):
		t.Message = fmt.Sprintf("image %q was not found", image)
		t.InInput = true
	}
	attempts := max(history.failedPulls, s.countWarnings(pod.UID, isFailedPull))
	return withAttempts(t.WithCode(run.CodeImagePull), attempts)
}

// imageOf is the image as the pod's spec names it, which is how events name it too.
func imageOf(pod *core.Pod, status core.ContainerStatus) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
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
