package hooks

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

func hookOf(apiVersion, kind, name string, weight int) string {
	return fmt.Sprintf(
		`{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s, annotations: {helm.sh/hook-weight: "%d"}}}`,
		apiVersion,
		kind,
		name,
		kubetest.Namespace,
		weight,
	)
}

// pending lays the hooks out as steps that have not begun.
func pending(t *testing.T, documents ...string) (*bundle.Rendered, []run.Step) {
	var rendered bundle.Rendered
	var steps []run.Step
	for i, document := range documents {
		step := run.Step{Kind: run.KindHook, Event: event}
		step.ID = fmt.Sprint(i)
		step.State = release.StepPending
		steps = append(steps, step)
		rendered.Hooks = append(
			rendered.Hooks,
			bundle.Hook{Step: step.ID, Event: event, Object: kubetest.Object(t, document)},
		)
	}
	return &rendered, steps
}

func TestWhichHooksAreCreatedTogether(t *testing.T) {
	account, role := hookOf("v1", "ServiceAccount", "a", 0), hookOf("rbac.authorization.k8s.io/v1", "Role", "a", 0)
	job := hookOf("batch/v1", "Job", "a", 0)
	for name, row := range map[string]struct {
		hooks []string
		want  int
	}{
		"an account and a role": {[]string{account, role}, 2},
		"up to a Job":           {[]string{account, job, role}, 1},
		"a Job first":           {[]string{job, account}, 1},
		"another weight":        {[]string{account, role, hookOf("v1", "Secret", "a", 1)}, 2},
		"one object twice":      {[]string{account, role, account}, 2},
		"a custom resource":     {[]string{account, hookOf("example.test/v1", "Role", "a", 0)}, 1},
	} {
		require.Len(t, Together(pending(t, row.hooks...)), row.want, name)
	}

	rendered, steps := pending(t, account, role)
	steps[1].Attempts = 1
	require.Len(t, Together(rendered, steps), 1, "a hook that has been tried has its own step")
}

func TestAHookThatFailsInAGroupIsLeftToItsOwnStep(t *testing.T) {
	r := newRig(t, migration)
	r.cluster.Refuse("patch configmaps/c", errors.New("no"))
	var documents []string
	for _, name := range []string{"a", "b", "c", "d"} {
		documents = append(documents, hookOf("v1", "ConfigMap", name, 0))
	}
	alsoDone, err := r.runner.RunTogether(t.Context(), Together(pending(t, documents...)))
	require.NoError(t, err)
	require.Equal(t, []string{"1"}, alsoDone)
}

func TestNothingIsBoundToAnAccountThatCouldNotBeCreated(t *testing.T) {
	r := newRig(t, migration)
	refusal := errors.New("no")
	r.cluster.Refuse("patch serviceaccounts/a", refusal)
	group := Together(pending(t, hookOf("v1", "ServiceAccount", "a", 0), hookOf("v1", "Secret", "token", 0)))
	alsoDone, err := r.runner.RunTogether(t.Context(), group)
	require.ErrorIs(t, err, refusal)
	require.Empty(t, alsoDone)
	require.Empty(t, r.cluster.Writes())
}
