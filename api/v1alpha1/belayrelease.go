package v1alpha1

import (
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations with which a person asks something of the controller. Each new value asks once.
const (
	// CheckAnnotation has the source fetched and the release checked at once, without waiting for the interval.
	CheckAnnotation = "belay.dev/check"
	// RedeployAnnotation has the input deployed again, as after a person has aborted it or deleted one of its objects.
	RedeployAnnotation = "belay.dev/redeploy"
)

// UninstallFinalizer is on a resource whose deletionPolicy is Uninstall.
const UninstallFinalizer = "belay.dev/uninstall"

// BelayRelease is a Helm release that Belay's controller keeps at a chart and its values. The release has the
// resource's name and namespace. When a run fails, it pauses until a person decides or the spec changes. It is never
// rolled back automatically.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=br
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Chart",type=string,JSONPath=`.status.chart`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 53",message="the name is also the Helm release's, which can have at most 53 characters"
type BelayRelease struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to deploy, and how.
	Spec Spec `json:"spec"`
	// status says how the release stands. It never has a secret in it.
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitzero"`
}

// BelayReleaseList is a list of BelayReleases.
//
// +kubebuilder:object:root=true
type BelayReleaseList struct {
	meta.TypeMeta `json:",inline"`
	meta.ListMeta `json:"metadata,omitempty"`
	Items         []BelayRelease `json:"items"`
}

// Spec says what to deploy, and how.
type Spec struct {
	// serviceAccountName names a service account in this namespace. The controller does everything as that account,
	// including reading valuesFrom and the source's login. It needs the rights that Helm would need. Required.
	ServiceAccountName Name `json:"serviceAccountName"`
	// source says where the chart is. Required.
	Source Source `json:"source"`
	// values are the chart's values. They take precedence over those of valuesFrom.
	// +kubebuilder:validation:Type=object
	Values *apiextensions.JSON `json:"values,omitempty"`
	// valuesFrom lists values files in Secrets and ConfigMaps of this namespace. A later one takes precedence. A
	// change to one of them starts a run. Values from a Secret are masked wherever Belay shows them.
	// +kubebuilder:validation:MaxItems=50
	ValuesFrom []ValuesFrom `json:"valuesFrom,omitempty"`
	// dependsOn lists the BelayReleases that must be ready, at their present generation, before a run starts.
	// +kubebuilder:validation:MaxItems=100
	DependsOn []Dependency `json:"dependsOn,omitempty"`
	// interval is how often the source is checked for a new chart, and the release for its health and for drift. The
	// default is 5m, and the least is 1s.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="it must be 1s or more, such as 90s, 5m or 24h"
	Interval Duration `json:"interval,omitempty"`
	// suspend stops the controller from starting runs, correcting drift and uninstalling. A run that is under way
	// finishes. While it is true, the release can be upgraded from the command line. The default is false.
	Suspend bool `json:"suspend,omitempty"`
	// changedHooks says what happens when a new chart or new values reach a paused run, and change a hook that the run
	// has already run. With Ask, the default, the run stays paused until a person chooses. Keep does not run the hook
	// again. Rerun runs its new version.
	// +kubebuilder:default=Ask
	ChangedHooks ChangedHooks `json:"changedHooks,omitempty"`
	// drift says what happens when the live objects differ from the deployed revision. Report, the default, sets the
	// condition Drifted. Correct also restores the objects, without running a hook. Ignore does not look.
	// +kubebuilder:default=Report
	Drift DriftMode `json:"drift,omitempty"`
	// deletionPolicy says what happens to the release when this resource is deleted. Orphan, the default, leaves it in
	// place. Uninstall removes it, and waits for an approval before it destroys data.
	// +kubebuilder:default=Orphan
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	RunOptions `json:",inline"`
}

// Source is one of three forms: repo, fluxRef or path.
//
// +kubebuilder:validation:XValidation:rule="!has(self.path)",message="path is a local chart, which only belay apply can read; use repo or fluxRef"
// +kubebuilder:validation:XValidation:rule="has(self.path) || has(self.repo) != has(self.fluxRef)",message="give either repo or fluxRef"
// +kubebuilder:validation:XValidation:rule="!has(self.repo) || has(self.chart) || self.repo.startsWith('oci://')",message="a Helm repository needs the chart's name in chart"
// +kubebuilder:validation:XValidation:rule="has(self.repo) || !(has(self.chart) || has(self.version) || has(self.secretRef) || has(self.plainHTTP))",message="chart, version, secretRef and plainHTTP go with repo"
type Source struct {
	// repo is the URL of a Helm repository, or of an OCI registry's folder of charts, such as oci://ghcr.io/org/charts.
	// It has no login in it; that goes in secretRef.
	// +kubebuilder:validation:Pattern=`^(https?|oci)://[^/@\s]+(/\S*)?$`
	// +kubebuilder:validation:MaxLength=2000
	Repo string `json:"repo,omitempty"`
	// chart is the chart's name in repo. It can be left out if an oci:// address names the chart itself.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-A-Za-z0-9_.+]*(/[A-Za-z0-9_][-A-Za-z0-9_.+]*)*$`
	// +kubebuilder:validation:MaxLength=250
	Chart string `json:"chart,omitempty"`
	// version is an exact version, or a range such as 1.4.x. The default is the newest that is no prerelease.
	// +kubebuilder:validation:MaxLength=250
	Version string `json:"version,omitempty"`
	// secretRef names a Secret in this namespace with the login for repo: the keys username and password, or
	// .dockerconfigjson. It may also have an authority in ca.crt, and a client certificate in tls.crt and tls.key.
	SecretRef *SecretRef `json:"secretRef,omitempty"`
	// plainHTTP reaches an OCI registry without TLS. The default is false.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// fluxRef names one of Flux's source objects in this namespace, whose artifact has the chart.
	FluxRef *FluxRef `json:"fluxRef,omitempty"`
	// path is a chart on the disk, for belay apply only. The API server refuses it.
	Path string `json:"path,omitempty"`
}

// SecretRef names a Secret in the resource's namespace.
type SecretRef struct {
	// name is the Secret's. Required.
	Name Name `json:"name"`
}

// FluxRef names one of Flux's source objects in the resource's namespace.
type FluxRef struct {
	// kind is GitRepository, OCIRepository, HelmChart or Bucket. Required.
	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;HelmChart;Bucket
	Kind string `json:"kind"`
	// name is the object's. Required.
	Name Name `json:"name"`
	// path is the chart's folder or archive within the artifact. The default is the artifact itself.
	// +kubebuilder:validation:MaxLength=1000
	Path string `json:"path,omitempty"`
}

// ValuesFrom names a values file in a Secret or a ConfigMap of the resource's namespace.
type ValuesFrom struct {
	// kind is Secret or ConfigMap. Required.
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`
	// name is the object's. Required.
	Name Name `json:"name"`
	// key is the one that has the file. The default is values.yaml.
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
	// optional lets the object or its key be missing. The default is false.
	Optional bool `json:"optional,omitempty"`
}

// Dependency names another BelayRelease.
type Dependency struct {
	// name is the other resource's. Required.
	Name Name `json:"name"`
	// namespace is the other resource's. The default is this one's.
	Namespace Name `json:"namespace,omitempty"`
}

// Name is that of a Kubernetes object.
//
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
// +kubebuilder:validation:MaxLength=253
type Name string

// Duration is such as 90s or 1h30m. It is kept as text, so that no single resource can keep a list of them from being
// decoded.
//
// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$`
// +kubebuilder:validation:MaxLength=32
type Duration string

// ChangedHooks says what a new input does with the changed hooks that a paused run has already run.
//
// +kubebuilder:validation:Enum=Ask;Keep;Rerun
type ChangedHooks string

// The choices for changed hooks.
const (
	AskAboutHooks ChangedHooks = "Ask"
	KeepHooks     ChangedHooks = "Keep"
	RerunHooks    ChangedHooks = "Rerun"
)

// DriftMode says what is done about drift.
//
// +kubebuilder:validation:Enum=Report;Correct;Ignore
type DriftMode string

// The modes.
const (
	ReportDrift  DriftMode = "Report"
	CorrectDrift DriftMode = "Correct"
	IgnoreDrift  DriftMode = "Ignore"
)

// DeletionPolicy says what becomes of a release when its resource is deleted.
//
// +kubebuilder:validation:Enum=Orphan;Uninstall
type DeletionPolicy string

// The policies.
const (
	Orphan    DeletionPolicy = "Orphan"
	Uninstall DeletionPolicy = "Uninstall"
)
