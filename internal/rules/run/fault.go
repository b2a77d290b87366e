package run

// Fault says what is wrong in the terms that rules decide by. A cause's reason and message are for people alone.
type Fault string

// The faults. Trouble that no rule tells apart has none.
const (
	// FaultPaused means that a person paused the run.
	FaultPaused Fault = "Paused"
	// FaultOutage means that the cluster did not answer, or said that it is overloaded.
	FaultOutage Fault = "Outage"
	// FaultCredentials means that the cluster does not accept the run's credentials, or that there are none to be had.
	FaultCredentials Fault = "Credentials"
	// FaultServer is an internal error of the API server that says nothing more.
	FaultServer Fault = "Server"
	// FaultPolicy means that a convention failed, or that the cluster's policy is invalid.
	FaultPolicy Fault = "Policy"
	// FaultNoBundle means that a part of the run's bundle is not in the cluster.
	FaultNoBundle Fault = "NoBundle"

	// These say why the API server, or Belay, refused to write one object.
	FaultWebhook   Fault = "Webhook"
	FaultNotServed Fault = "NotServed"
	FaultQuota     Fault = "Quota"
	FaultDenied    Fault = "Denied"
	FaultForbidden Fault = "Forbidden"
	FaultInvalid   Fault = "Invalid"
	FaultImmutable Fault = "Immutable"
	FaultNotOwned  Fault = "NotOwned"
	FaultConflict  Fault = "Conflict"
	// FaultUnavailable means that the API of the object's kind is registered, and does not answer.
	FaultUnavailable Fault = "Unavailable"
	// FaultLosesData means that a write would destroy data, and waits for an approval.
	FaultLosesData Fault = "LosesData"

	// FaultMissing means that an object was deleted after it was applied.
	FaultMissing Fault = "Missing"
	// FaultTaskFailed means that a Job or a Pod has ended badly.
	FaultTaskFailed Fault = "TaskFailed"
	// FaultOutcomeUnknown means that a hook is gone, and that nobody saw its result.
	FaultOutcomeUnknown Fault = "OutcomeUnknown"
	// FaultImagePull means that a pod's image cannot be pulled.
	FaultImagePull Fault = "ImagePull"
	// FaultLacking means that a pod lacks, or may lack, something that it needs in order to start.
	FaultLacking Fault = "Lacking"
	// FaultVolumeInUse and FaultPortInUse mean that another pod holds a volume, or a port of the node.
	FaultVolumeInUse Fault = "VolumeInUse"
	FaultPortInUse   Fault = "PortInUse"
)

// OfTheCluster reports whether the fault would have met any object, and so says nothing about the one that it met.
func (f Fault) OfTheCluster() bool { return f == FaultOutage || f == FaultCredentials }
