package health

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

var update = flag.Bool("update", false, "write the table of rules in docs/reference/readiness.md")

var stateNames = map[State]string{
	Unchecked: "unchecked", Ready: "ready", Unwritten: "unwritten", InProgress: "waits", Failing: "failing",
	Failed: "failed", BadRule: "bad rule",
}

// resource is an object of the first generation, unless the fields say otherwise. testdata/samples.yaml says how they
// may give conditions.
func resource(t *testing.T, groupAndKind, fields string) manifest.Object {
	data, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	require.NoError(t, err, fields)
	o := manifest.Wrap(nil)
	require.NoError(t, json.Unmarshal(data, &o.Object))
	expandConditions(o.Object)
	group, kind, _ := strings.Cut(groupAndKind, "/")
	o.SetAPIVersion(group + "/v1")
	o.SetKind(kind)
	o.SetGeneration(max(1, o.GetGeneration()))
	return o
}

func expandConditions(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			expandConditions(item)
		}
	case map[string]any:
		if short, isShort := value["conditions"].(string); isShort {
			var conditions []any
			for one := range strings.FieldsSeq(short) {
				parts := append(strings.FieldsFunc(one, func(r rune) bool { return r == '=' || r == '/' }), "")
				conditions = append(
					conditions,
					map[string]any{"type": parts[0], "status": parts[1], "reason": parts[2]},
				)
			}
			value["conditions"] = conditions
		}
		for _, inner := range value {
			expandConditions(inner)
		}
	}
}

func TestEveryShippedRuleHasSamplesAndReadsThem(t *testing.T) {
	data, err := os.ReadFile("testdata/samples.yaml")
	require.NoError(t, err)
	var samples map[string]map[string][]string
	require.NoError(t, yaml.UnmarshalStrict(data, &samples))
	rules := With()
	var tried []release.ReadinessRule
	for kind, byState := range samples {
		require.NotEmpty(t, byState["ready"], kind)
		for want, all := range byState {
			for _, fields := range all {
				o := resource(t, kind, fields)
				reading := rules.Read(o)
				require.Equal(t, want, stateNames[reading.State], "%s {%s}: %s", kind, fields, reading.Message)
				require.Equal(
					t,
					reading.Holds() || reading.State == Unchecked,
					reading.Message != "",
					"%s {%s}",
					kind,
					fields,
				)
				tried = append(tried, rules.find(o).ReadinessRule)
			}
		}
	}
	for _, shipped := range AllShipped() {
		isOfIt := func(rule release.ReadinessRule) bool {
			group, _, _ := strings.Cut(rule.APIVersion, "/")
			return slices.Contains(shipped.Groups, group) && slices.Contains(shipped.Kinds, rule.Kind)
		}
		require.True(t, slices.ContainsFunc(tried, isOfIt), "%s %s has no samples", shipped.Operator, shipped.Kinds)
	}
}

func TestTheDocsListTheShippedRules(t *testing.T) {
	const page = "../../../docs/reference/readiness.md"
	const head = "| Operator | Groups | Kinds | Ready when |\n|---|---|---|---|\n"
	table := head
	code := func(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
	for _, rule := range AllShipped() {
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", rule.Operator, code(rule.Groups), code(rule.Kinds), rule.Ready)
	}
	written, err := os.ReadFile(page)
	require.NoError(t, err)
	prose, _, _ := strings.Cut(string(written), head)
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(prose+table), 0o644))
		return
	}
	require.Equal(t, prose+table, string(written), "run make docs")
}

func TestAUsersRule(t *testing.T) {
	const endless = "lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0))"
	for name, row := range map[string]struct {
		rule          release.ReadinessRule
		want, message string
	}{
		"it comes before Belay's":   {release.ReadinessRule{Current: "status.size == 2"}, "ready", ""},
		"a field is not there yet":  {release.ReadinessRule{Current: "status.a.b[0] > 1"}, "waits", ": status.a.b"},
		"nor is one for failed":     {release.ReadinessRule{Failed: "status.a.b", Current: "true"}, "ready", ""},
		"in progress comes first":   {release.ReadinessRule{InProgress: "true", Failed: "true"}, "waits", "its rule"},
		"failed comes before ready": {release.ReadinessRule{Failed: "true", Current: "true"}, "failed", "has failed"},
		"failing gets its grace":    {release.ReadinessRule{Failing: "true", Current: "true"}, "failing", "is failing"},
		"its message":               {release.ReadinessRule{Current: "false", Message: "kind"}, "waits", "Issuer"},
		"it gives no truth":         {release.ReadinessRule{Current: "status.size"}, "bad rule", "gives int"},
		"it costs too much":         {release.ReadinessRule{Current: endless}, "bad rule", "cost limit"},
		"as Flux's docs write it": {
			release.ReadinessRule{Current: "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')"},
			"waits", "",
		},
	} {
		row.rule.APIVersion = "cert-manager.io/v2"
		row.rule.Kind = "issuer"
		reading := With(row.rule).Read(resource(t, "cert-manager.io/Issuer", "status: {size: 2}"))
		require.Equal(t, row.want, stateNames[reading.State], name)
		require.Contains(t, reading.Message, row.message, name)
	}
}

func TestTheGeneralReader(t *testing.T) {
	const second = "metadata: {generation: 2}, "
	for want, all := range map[string][]string{
		"ready": {
			"status: {conditions: Ready=True}",
			"status: {conditions: Available=True Degraded=False Progressing=True/RolloutComplete}",
			"status: {conditions: Ready=True Active=False}",
			"status: {conditions: DatabaseCreated=True UserSynced=True}",
			"status: {parents: [{conditions: Accepted=True}]}",
			"status: {conditions: [{type: Ready, status: true}]}",
			"status: {phase: Running}", "status: {state: SYNCED}", "status: Active",
			"status: {health: {status: green}}",
			"status: {ready: true}",
			"status: {state: ready, conditions: ready=True error=True ready=True}",
			"spec: {replicas: 2}, status: {readyReplicas: 2}",
			"status: {state: ready, conditions: error=True initializing=True ready=True}",
			"status: {conditions: Completed=True/CompletedWithoutErrors}", "status: {phase: Ready, autoScaling: true}",
			"status: {conditions: ApiReady=True StoreReady=True, backupConfigured: false}",
			"status: {replicas: 9, readyReplicas: 9, updatedReplicas: 2, expectedUpdatedReplicas: 2}",
			"status: {conditions: Ready=True ErrorPagesConfigured=True}",
			"status: {conditions: Done=True Started=False HasErrors=False}",
			"status: {valid: true, tlsEnabled: false, error: {message: ''}, lastError: no such bucket}",
			"status: {phase: Ready, history: [{state: Failed}], members: [{state: Stopped}]}",
			second + "status: {observedGeneration: '2', phase: Ready}",
			second + "status: {observedGeneration: 7f9c4d, phase: Ready}",
		},
		"waits": {
			"status: {conditions: Ready=False}", "status: {conditions: Ready=Unknown}",
			"status: {conditions: NotReady=True}",
			"status: {conditions: Ready=True Reconciling=True}",
			"status: {conditions: Ready=True Synced=False}",
			"status: {parents: [{conditions: Accepted=True}, {conditions: Accepted=False}]}",
			"status: {phase: Provisioning}", "status: {state: NOT_READY}", "status: {ready: false}",
			"spec: {replicas: 3}, status: {phase: Running, readyReplicas: 2}", "status: {tasksReady: 1/3}",
			"status: {conditions: ProxyAvailable=True, instances: [{replicas: 3, readyReplicas: 0}]}",
			"status: {conditions: Ready=True RollingRestart=True}", "status: {conditions: Ready=True ScalingDown=True}",
			"status: {conditions: Ready=True NodesUpdated=False/UpgradingImage}",
			"status: {phase: Ready, isRollingUpdate: true}", "status: {valid: false}",
			"status: {features: [{status: Provisioned}, {status: Provisioning}]}",
			"status: {conditions: MasterReady=True, workerPhase: NotReady}",
			"status: {phase: Ready, desiredWorkers: 4, readyWorkers: 2}",
			"status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}",
			"status: {conditions: Ready=True Succeeded=False/UpdateInProgress}", "status: {buildstatus: pending}",
			"status: {replicas: {all: 2, ready: 0}}",
			"status: {currentVersion: '1', targetVersion: '2'}",
			second + "status: {provisioned: true, lastSyncGeneration: 1}",
			second + "status: {observedGeneration: 1, conditions: Ready=True}",
			second + "status: {observedGeneration: '1', phase: Ready}",
			second + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
		},
		"failing": {
			"status: {state: attached, robustness: faulted}",
			"status: {conditions: Ready=False/InvalidSpec}", "status: {conditions: Available=True Degraded=True}",
			"status: {phase: Failed}", "status: {state: ErrorNoCredentials}",
			"status: {error: no such bucket}", "status: {problems: [no such output]}",
			"status: {byPod: [{errors: [{message: it does not compile}]}]}",
			"status: {statuses: {gateway: {state: Rejected}}}", "status: {lifecycleState: ROLLED_BACK}",
			"status: {conditions: Completed=True/Failed}", "status: {conditions: Synchronizing=False/Error}",
			"status: {conditions: MissingTargetNamespace=True}", "status: {stackStatus: UPDATE_ROLLBACK_COMPLETE}",
			"status: {ruleStatus: {code: ERROR}}", "status: {serviceHealth: {web: Unhealthy}}",
			"status: {phase: Available, conditions: Degraded=True Available=True}",
			second + "status: {conditions: Stalled=True}",
		},
		"failed": {"status: {conditions: Stalled=True}"},
		"unchecked": {
			"status: {phase: Ready, storage: {health: HEALTH_ERR}}",
			"status: {health: {status: Healthy}, operationState: {phase: Failed}}",
			"status: {phase: Ready, provisioning: {state: inspecting}}", "status: {phase: ResourcesCreated}",
			"status: {conditions: ApiReady=True StoreReady=True, backups: [{state: Failed}]}",
			"status: {address: a.example}", "status: {state: NoErrors}",
			"status: {phase: Mauve}", "status: {conditions: Degraded=False}",
			"spec: {suspend: true}, status: {conditions: Ready=False}",
			"spec: {replicas: 0}, status: {conditions: Available=False}",
		},
		"unwritten": {"", "status: {}"},
	} {
		for _, fields := range all {
			reading := With().Read(resource(t, "a.example/A", fields))
			require.Equal(t, want, stateNames[reading.State], "{%s}: %s", fields, reading.Message)
		}
	}
}

func TestATaskIsWaitedForUntilItEnds(t *testing.T) {
	for _, row := range []struct{ kind, status, want string }{
		{"TrainingJob", "phase: Running", "waits"},
		{"TrainingJob", "conditions: Created=True Running=True", "waits"},
		{"TrainingJob", "conditions: Created=True Running=False Succeeded=True", "ready"},
		{"StreamingJob", "jobStatus: RUNNING, lifecycleState: STABLE", "unchecked"},
		{"TrainingJob", "phase: Running, conditions: Accepted=True", "unchecked"},
		{"ScheduledBackup", "phase: Running", "ready"},
		{"Database", "phase: Running", "ready"},
	} {
		reading := With().Read(resource(t, "a.example/"+row.kind, "status: {"+row.status+"}"))
		require.Equal(t, row.want, stateNames[reading.State], "%v: %s", row, reading.Message)
	}
}

func TestAnErrorIsShownThoughTheStatusIsBehind(t *testing.T) {
	const condition = "conditions: [{type: %s, status: 'False', reason: ApplyFailed, message: no such role%s}]"
	for _, row := range []struct{ kind, status, want string }{
		{"postgresql.cnpg.io/Database", "applied: false, message: no such role", "waits"},
		{"rabbitmq.com/RabbitmqCluster", fmt.Sprintf(condition, "ReconcileSuccess", ""), "waits"},
		{"a.example/A", "error: no such role", "waits"},
		{"a.example/A", "error: no such role, conditions: Ready=True", "waits"},
		{"a.example/A", fmt.Sprintf(condition, "Ready", ", observedGeneration: 1"), "waits"},
		{"a.example/A", fmt.Sprintf(condition, "Ready", ", observedGeneration: 2"), "failing"},
		{"source.toolkit.fluxcd.io/Bucket", fmt.Sprintf(condition, "Ready", ", observedGeneration: 2"), "failing"},
	} {
		fields := "metadata: {generation: 2}, status: {observedGeneration: 1, " + row.status + "}"
		reading := With().Read(resource(t, row.kind, fields))
		require.Equal(t, row.want, stateNames[reading.State], row)
		require.Contains(t, reading.Message, "no such role", row)
	}
}
