//go:build unix

package node

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (n *node) logPath(pod *core.Pod, container string, attempt int32) string {
	return filepath.Join(n.dir, "pods", string(pod.UID), container, fmt.Sprint(attempt, ".log"))
}

// serveLog answers with the log so far; it does not follow.
func (n *node) serveLog(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("container")
	pod, err := n.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), meta.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(c core.ContainerStatus) bool { return c.Name == name })
	if i < 0 || statuses[i].State.Waiting != nil && statuses[i].LastTerminationState.Terminated == nil {
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", name, pod.Name), http.StatusBadRequest)
		return
	}
	attempt := statuses[i].RestartCount
	if r.FormValue("previous") == "true" {
		if statuses[i].LastTerminationState.Terminated == nil {
			message := fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name)
			http.Error(w, message, http.StatusBadRequest)
			return
		}
		if statuses[i].State.Waiting == nil && attempt > 0 {
			attempt--
		}
	}
	text, _ := os.ReadFile(n.logPath(pod, name, attempt))
	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		lines := slices.Collect(strings.Lines(string(text)))
		text = []byte(strings.Join(lines[max(0, len(lines)-tail):], ""))
	}
	if limit, err := strconv.Atoi(r.FormValue("limitBytes")); err == nil {
		text = text[:min(limit, len(text))]
	}
	w.Write(text)
}
