package run

// ErrorCode says what is wrong in the terms that rules decide by. A cause's reason and message are for people alone.
type ErrorCode string

// The codes. An error that no rule tells apart has none.
const (
	// CodePaused means that a person paused the run.
	CodePaused ErrorCode = "Paused"
	// CodeOutage means that the cluster did not answer, or said that it is overloaded.
	CodeOutage ErrorCode = "Outage"
	// CodeCredentials means that the cluster does not accept the run's credentials, or that there are none to be had.
	CodeCredentials ErrorCode = "Credentials"
	// CodeServer is an internal error of the API server that says nothing more.
	CodeServer ErrorCode = "Server"
	// CodePolicy means that a convention failed, or that the cluster's policy is invalid.
	CodePolicy ErrorCode = "Policy"
	// CodeFrozen means that the run has met a freeze, and has changed nothing.
	CodeFrozen ErrorCode = "Frozen"
	// CodeApprovalRequired means that the plan needs an approval only because the cluster's policy requires one.
	CodeApprovalRequired ErrorCode = "ApprovalRequired"
	// CodeNoBundle means that a part of the run's bundle is not in the cluster.
	CodeNoBundle ErrorCode = "NoBundle"

	// These say why the API server, or Belay, refused to write one object.
	CodeWebhook   ErrorCode = "Webhook"
	CodeNotServed ErrorCode = "NotServed"
	CodeQuota     ErrorCode = "Quota"
	CodeDenied    ErrorCode = "Denied"
	CodeForbidden ErrorCode = "Forbidden"
	CodeInvalid   ErrorCode = "Invalid"
	CodeImmutable ErrorCode = "Immutable"
	CodeNotOwned  ErrorCode = "NotOwned"
	CodeConflict  ErrorCode = "Conflict"
	// CodeUnavailable means that the API of the object's kind is registered, and does not answer.
	CodeUnavailable ErrorCode = "Unavailable"
	// CodeLosesData means that a write would destroy data, and waits for an approval.
	CodeLosesData ErrorCode = "LosesData"

	// CodeMissing means that an object was deleted after it was applied.
	CodeMissing ErrorCode = "Missing"
	// CodeTaskFailed means that a Job or a Pod has ended badly.
	CodeTaskFailed ErrorCode = "TaskFailed"
	// CodeOutcomeUnknown means that a hook is gone, and that nobody saw its result.
	CodeOutcomeUnknown ErrorCode = "OutcomeUnknown"
	// CodeImagePull means that a pod's image cannot be pulled.
	CodeImagePull ErrorCode = "ImagePull"
	// CodeLacking means that a pod lacks, or may lack, something that it needs in order to start.
	CodeLacking ErrorCode = "Lacking"
	// CodeVolumeInUse and CodePortInUse mean that another pod holds a volume, or a port of the node.
	CodeVolumeInUse ErrorCode = "VolumeInUse"
	CodePortInUse   ErrorCode = "PortInUse"
)

// OfTheCluster reports whether the error would have met any object, and so says nothing about the one that it met.
func (f ErrorCode) OfTheCluster() bool { return f == CodeOutage || f == CodeCredentials }
