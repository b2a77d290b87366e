package v1alpha1

import meta "k8s.io/apimachinery/pkg/apis/meta/v1"

// Status says how a release stands.
type Status struct {
	// observedGeneration is the generation of the spec that this status is about. It is -1 until the controller has
	// seen the resource, so that a new one never looks ready.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// phase is Waiting, Running, Retrying, AwaitingApproval, Paused, Succeeded, Refused, Aborted, Superseded or
	// Suspended.
	Phase Phase `json:"phase,omitempty"`
	// conditions are Ready, Reconciling and Stalled, as kstatus reads them, and Healthy, Drifted and Overridden.
	// +listType=map
	// +listMapKey=type
	Conditions []meta.Condition `json:"conditions,omitempty"`
	// revision is the number of the Helm revision that is deployed, or that the open run makes.
	Revision int32 `json:"revision,omitempty"`
	// chart is the name and version of that revision's chart.
	Chart string `json:"chart,omitempty"`
	// cause says why the release is not ready.
	Cause *Cause `json:"cause,omitempty"`
	// events are the Kubernetes events that the run has collected about its failure.
	Events []Event `json:"events,omitempty"`
	// hold is set while the run is paused or awaits approval.
	Hold *Hold `json:"hold,omitempty"`
	// link is the release's page in the console or in Temporal's UI, or else the command that shows it.
	Link string `json:"link,omitempty"`
	// lastInput is the latest chart and values that the release has been given.
	LastInput *Input `json:"lastInput,omitempty"`
	// lastRedeploy is the latest value of the annotation belay.dev/redeploy that the controller has acted on.
	LastRedeploy string `json:"lastRedeploy,omitempty"`
}

// Phase is where a release stands.
type Phase string

// The phases. All but Waiting and Suspended are also those of a run.
const (
	// Waiting is for a run that cannot start yet.
	Waiting          Phase = "Waiting"
	Running          Phase = "Running"
	Retrying         Phase = "Retrying"
	AwaitingApproval Phase = "AwaitingApproval"
	Paused           Phase = "Paused"
	Succeeded        Phase = "Succeeded"
	// Refused is for an input that cannot be deployed as it is. Nothing has been changed.
	Refused Phase = "Refused"
	// Aborted is for an input that a person has aborted or rolled back, and Superseded for one that was replaced or
	// uninstalled by other means.
	Aborted    Phase = "Aborted"
	Superseded Phase = "Superseded"
	Suspended  Phase = "Suspended"
)

// Phases lists them all.
func Phases() []Phase {
	return []Phase{
		Waiting, Running, Retrying, AwaitingApproval, Paused, Succeeded, Refused, Aborted, Superseded, Suspended,
	}
}

// The types of the conditions.
const (
	// Ready is true when the spec's input is deployed, and its objects are ready.
	Ready = "Ready"
	// Reconciling is there while the release moves on with no person, and Stalled while it cannot.
	Reconciling = "Reconciling"
	Stalled     = "Stalled"
	// Healthy is the latest look at the deployed objects. Ready follows it after the grace period.
	Healthy = "Healthy"
	Drifted = "Drifted"
	// Overridden is there while a person's fix stands in for a part of the spec.
	Overridden = "Overridden"
)

// Cause says why a release is not ready.
type Cause struct {
	// reason is one word, such as ImagePullBackOff.
	Reason string `json:"reason"`
	// message says what is wrong.
	Message string `json:"message"`
	// object is the one that is at fault, as Kind/name.
	Object string `json:"object,omitempty"`
	// hint is the way out, where the cause has a particular one.
	Hint string `json:"hint,omitempty"`
}

// Event is a group of equal Kubernetes events.
type Event struct {
	// type is Normal or Warning.
	Type string `json:"type"`
	// reason is the events' own.
	Reason string `json:"reason"`
	// object is the one that they are about.
	Object string `json:"object"`
	// message is the events' own, with secrets masked.
	Message string `json:"message"`
	// count is how many there have been.
	Count int32 `json:"count"`
}

// Hold is a run's wait for a person.
type Hold struct {
	// id identifies this pause or request for approval, for the flag --hold of a decision.
	ID string `json:"id"`
	// step is the one at which the run waits.
	Step string `json:"step"`
	// since is when it began to wait.
	Since meta.Time `json:"since"`
	// choices are the decisions that are possible, such as retry.
	Choices []string `json:"choices"`
}

// Input identifies a chart with its values.
type Input struct {
	// id is a digest of the chart and the values. It leaves out the values from Secrets.
	ID string `json:"id"`
	// chartDigest is the digest of the chart's files.
	ChartDigest string `json:"chartDigest"`
	// revision is the number of the Helm revision that was given this chart and these values.
	Revision int32 `json:"revision"`
}
