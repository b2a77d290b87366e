package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	batch "k8s.io/api/batch/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// witness stands before the API server. It brings the model's faults, and judges each creation and deletion of a hook
// as it happens.
type witness struct {
	namespace string

	fault                        atomic.Value
	refusesExtra, losesNextReply atomic.Bool

	mu sync.Mutex
	// mayCreate has the hooks that may be created now, and mayKill says whether the migration may be deleted while it
	// runs.
	mayCreate map[string]bool
	mayKill   bool
	found     []string
}

func newWitness(w world) *witness {
	return &witness{namespace: w.namespace, mayCreate: map[string]bool{"migrate": true, "announce": true}}
}

// untagged is the hook that a Job's name stands for, whatever its tag.
func untagged(name string) string {
	hook, _, _ := strings.Cut(name, "-")
	return hook
}

// allow notes what a person has asked for. takeBack is for a decision that was refused.
func (x *witness) allow(hooks []string, kill bool) (takeBack func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before := maps.Clone(x.mayCreate)
	killBefore := x.mayKill
	for _, hook := range hooks {
		x.mayCreate[hook] = true
	}
	x.mayKill = x.mayKill || kill
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, hook := range hooks {
			x.mayCreate[hook] = x.mayCreate[hook] && before[hook]
		}
		x.mayKill = x.mayKill && killBefore
	}
}

func (x *witness) note(format string, args ...any) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.found = append(x.found, fmt.Sprintf(format, args...))
}

func (x *witness) violations() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.found)
}

func (x *witness) serve(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
	writes := isWrite(r)
	ofJobs := strings.Contains(r.URL.Path, "/jobs")
	switch fault := x.fault.Load(); {
	case fault == "outage":
		hangUp()
	case fault == "revoke":
		w.WriteHeader(http.StatusUnauthorized)
		return
	case writes && r.Method == http.MethodPatch && path.Base(r.URL.Path) == "extra" && x.refusesExtra.Load():
		http.Error(w, "a policy forbids it", http.StatusForbidden)
		return
	case writes && ofJobs && r.Method == http.MethodPost:
		x.noteCreation(r)
	case writes && ofJobs && r.Method == http.MethodDelete:
		x.noteDeletion(path.Base(r.URL.Path))
	}
	if writes && !strings.Contains(r.URL.Path, "/secrets") && x.losesNextReply.Swap(false) {
		cluster.ServeHTTP(httptest.NewRecorder(), r)
		hangUp()
	}
	cluster.ServeHTTP(w, briefly(r))
}

func (x *witness) noteCreation(r *http.Request) {
	var job batch.Job
	if json.Unmarshal(peekBody(r), &job) != nil {
		return // its sender has gone, and the API server gets no more of it
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.mayCreate[untagged(job.Name)] {
		x.found = append(x.found, fmt.Sprintf("Job/%s was created again unasked", job.Name))
	}
	// One whose image does not exist can never start, and so may be replaced.
	x.mayCreate[untagged(job.Name)] = strings.HasSuffix(job.Spec.Template.Spec.Containers[0].Image, ":missing")
	x.mayKill = false
}

func (x *witness) noteDeletion(name string) {
	running := x.runningMigration() == name
	x.mu.Lock()
	defer x.mu.Unlock()
	if running && !x.mayKill {
		x.found = append(x.found, fmt.Sprintf("Job/%s was deleted unasked while it ran", name))
	}
}

// runningMigration names the Job whose pod has begun its script and has not ended, if there is one.
func (x *witness) runningMigration() string {
	began, _ := os.ReadFile(filepath.Join(lab.Dir, x.namespace+".migrations")) // no file means that none has
	onlyRunning := meta.ListOptions{FieldSelector: "status.phase=Running"}
	pods, err := lab.Client.CoreV1().Pods(x.namespace).List(background, onlyRunning)
	if err != nil {
		return ""
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && bytes.Contains(began, []byte(pod.Name+"\n")) {
			return pod.Labels[batch.JobNameLabel]
		}
	}
	return ""
}
