package v1alpha1

// RunOptions say how each run is carried out. They have the JSON names that they have in release.Spec. Changing one
// starts no run, but a run that is paused continues with it.
type RunOptions struct {
	// requireApproval makes each run wait for a person to approve its diff, before it changes anything. The default is
	// false.
	RequireApproval bool `json:"requireApproval,omitempty"`
	// approveDeletions lets a run destroy data, such as a PersistentVolumeClaim, without an approval. The default is
	// false.
	ApproveDeletions bool `json:"approveDeletions,omitempty"`

	// timeout is how long each step may take before the run pauses. The default is 5m.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(ms|s|m|h))+$') && duration(self) > duration('0s')",message="it must be more than zero, such as 90s, 5m or 24h"
	Timeout Duration `json:"timeout,omitempty"`
	// grace is how long a problem that may pass must last before the run pauses. The default is 30s.
	Grace Duration `json:"grace,omitempty"`
	// settle is how long a container with no readiness probe must stay up to count as ready. The default is 2s.
	Settle Duration `json:"settle,omitempty"`
	// maxAttempts is how many failures it takes for the run to pause. The default is 5.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxAttempts *int32 `json:"maxAttempts,omitempty"`
	// continueOnTimeout lets the run finish when objects are not ready in time. The default is false.
	ContinueOnTimeout bool `json:"continueOnTimeout,omitempty"`
	// waitForHooksOnly does not wait for the release's objects, and does not watch their health. The default is false.
	WaitForHooksOnly bool `json:"waitForHooksOnly,omitempty"`

	// test runs the chart's tests before the release counts as deployed. The default is false.
	Test bool `json:"test,omitempty"`
	// soak is how long the release must stay ready, and its checks must pass, before it counts as deployed. By default
	// there is no soak.
	Soak Duration `json:"soak,omitempty"`
	// checks are Prometheus queries whose values must stay within limits during the soak.
	// +kubebuilder:validation:MaxItems=50
	Checks []Check `json:"checks,omitempty"`
	// readiness has rules for judging custom resources. They take precedence over the cluster's and Belay's own.
	// +kubebuilder:validation:MaxItems=100
	Readiness []ReadinessRule `json:"readiness,omitempty"`

	// forceConflicts takes over fields that another field manager owns. The default is false.
	ForceConflicts bool `json:"forceConflicts,omitempty"`
	// takeOwnership takes over existing objects that belong to no release, or to another. The default is false.
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	// replaceObjects names objects, as Kind/name, that every run deletes and creates anew, as a change to an immutable
	// field requires. Remove an entry once it has served its purpose.
	ReplaceObjects []string `json:"replaceObjects,omitempty"`
	// pruneFirst names old objects, as Kind/name, to delete before the apply and not after the wait.
	PruneFirst []string `json:"pruneFirst,omitempty"`
	// serverSide says whether objects are applied server-side. By default, they are applied as the last revision's
	// were, and those of a new release server-side.
	ServerSide *bool `json:"serverSide,omitempty"`
	// createNamespace creates the release's namespace if it is missing. Only belay apply has a use for it.
	CreateNamespace bool `json:"createNamespace,omitempty"`
	// noPreflight leaves out the dry run that comes before any change. The default is false.
	NoPreflight bool `json:"noPreflight,omitempty"`
	// noHooks runs none of the chart's hooks. The default is false.
	NoHooks bool `json:"noHooks,omitempty"`
	// skipCRDs leaves out the chart's crds folder. The default is false.
	SkipCRDs bool `json:"skipCRDs,omitempty"`
	// skipSchemaValidation does not check the values against the chart's schema. The default is false.
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
	// allowUnknownFields accepts fields that an object's kind does not have. The default is false.
	AllowUnknownFields bool `json:"allowUnknownFields,omitempty"`
	// subchartNotes also renders the notes of subcharts. The default is false.
	SubchartNotes bool `json:"subchartNotes,omitempty"`
	// enableDNS lets templates look up host names. The default is false.
	EnableDNS bool `json:"enableDNS,omitempty"`
	// noLogs keeps the logs of hooks from being passed on while they run. The default is false.
	NoLogs bool `json:"noLogs,omitempty"`

	// description is recorded with each revision.
	// +kubebuilder:validation:MaxLength=2000
	Description string `json:"description,omitempty"`
	// labels are put on Helm's release Secrets.
	Labels map[string]string `json:"labels,omitempty"`
	// historyMax is how many revisions are kept. The default is 10, and 0 keeps all.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	HistoryMax *int32 `json:"historyMax,omitempty"`
	// keepHistory keeps the release Secrets after an uninstall. The default is false.
	KeepHistory bool `json:"keepHistory,omitempty"`
	// cascade says how an uninstall deletes dependents: background, which is the default, foreground or orphan.
	// +kubebuilder:validation:Enum=background;foreground;orphan
	Cascade string `json:"cascade,omitempty"`
}

// Check is a query whose value must stay within limits.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",message="a check needs min, max or both"
type Check struct {
	// name is what the check is called in messages. Required.
	Name string `json:"name"`
	// prometheus says how to reach the server. Required.
	Prometheus Prometheus `json:"prometheus"`
	// query is PromQL, in which $namespace and $release are filled in. Every series of its result must pass. Required.
	Query string `json:"query"`
	// min is the lowest value that passes.
	Min *float64 `json:"min,omitempty"`
	// max is the highest value that passes.
	Max *float64 `json:"max,omitempty"`
	// every is how often the query is sent. The default is 15s.
	Every Duration `json:"every,omitempty"`
	// failures is how many failures in a row pause the run. The default is 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Failures int32 `json:"failures,omitempty"`
}

// Prometheus says how to reach a server that has Prometheus' API.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.service)",message="give either url or service"
type Prometheus struct {
	// url is the server's address.
	URL string `json:"url,omitempty"`
	// service is the server's Service in this cluster.
	Service *Service `json:"service,omitempty"`
	// caBundle has the authorities to trust, as PEM. With it, a Service is reached by HTTPS.
	CABundle string `json:"caBundle,omitempty"`
	// tokenFrom names a bearer token in a Secret of this namespace.
	TokenFrom *TokenFrom `json:"tokenFrom,omitempty"`
}

// Service is one port of a Service.
type Service struct {
	// namespace is the Service's. The default is this resource's.
	Namespace Name `json:"namespace,omitempty"`
	// name is the Service's. Required.
	Name Name `json:"name"`
	// port is the number of one of its ports. Required.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// TokenFrom names a bearer token in a Secret of the resource's namespace.
type TokenFrom struct {
	// secret is the Secret's name. Required.
	Secret Name `json:"secret"`
	// key is the one that has the token. The default is token.
	Key string `json:"key,omitempty"`
}

// ReadinessRule says, in CEL, how the resources of one kind stand. It has the shape of Flux's healthCheckExprs.
type ReadinessRule struct {
	// apiVersion gives the group, and the rule is for all its versions. The group may have a * in it. Required.
	APIVersion string `json:"apiVersion"`
	// kind may have a * in it. Required.
	Kind string `json:"kind"`
	// inProgress is true while the resource is still changing. It is looked at first.
	InProgress string `json:"inProgress,omitempty"`
	// failed is true if the resource has failed. It is looked at second.
	Failed string `json:"failed,omitempty"`
	// failing is true for a failure that may pass, which gets the grace period. It is looked at third.
	Failing string `json:"failing,omitempty"`
	// current is true if the resource is ready. If none of the four is true, it is in progress. Required.
	Current string `json:"current"`
	// message gives the text that says why the resource is not ready.
	Message string `json:"message,omitempty"`
}
