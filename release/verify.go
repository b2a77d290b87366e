package release

import "time"

// Verification says what a run must see, beyond ready workloads, before it says "deployed".
type Verification struct {
	// Test runs the chart's test hooks.
	Test bool `json:"test,omitempty"`
	// Soak is how long the release is watched once it is ready, and Checks must hold for that long.
	Soak   Duration `json:"soak,omitempty"`
	Checks []Check  `json:"checks,omitempty"`
	// Readiness has rules for custom resources. They come before the cluster's, and those before Belay's own.
	Readiness []ReadinessRule `json:"readiness,omitempty"`
}

// ReadinessRule says, in CEL, how the resources of one kind stand. It has the shape of Flux's healthCheckExprs.
type ReadinessRule struct {
	// APIVersion gives the group; the rule is for all its versions. The group and the Kind may have a * in them.
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// The first of InProgress, Failed, Failing and Current that is true decides. If none is, the resource is in
	// progress. Failed pauses the run at once, and Failing once it has lasted for the grace period.
	InProgress string `json:"inProgress,omitempty"`
	Failed     string `json:"failed,omitempty"`
	Failing    string `json:"failing,omitempty"`
	Current    string `json:"current"`
	// Message gives the text that says why a resource is not ready.
	Message string `json:"message,omitempty"`
}

// Check is a query whose value must stay within limits.
type Check struct {
	Name       string     `json:"name"`
	Prometheus Prometheus `json:"prometheus"`
	// Query is PromQL, in which $namespace and $release are filled in. Every series of its result must hold.
	Query string   `json:"query"`
	Min   *float64 `json:"min,omitempty"`
	Max   *float64 `json:"max,omitempty"`
	// Every defaults to 15s. Failures is how many in a row pause the run, and defaults to 3.
	Every    Duration `json:"every,omitempty"`
	Failures int      `json:"failures,omitempty"`
}

// Prometheus says how to reach a server with its API: by URL, or as a Service of the release's cluster.
type Prometheus struct {
	URL     string   `json:"url,omitempty"`
	Service *Service `json:"service,omitempty"`
	// CABundle is PEM, or PEM in base64. With it, a Service is reached by HTTPS.
	CABundle string `json:"caBundle,omitempty"`
	// TokenFrom names a bearer token in a Secret of the release's namespace. Its key defaults to "token".
	TokenFrom *SecretKey `json:"tokenFrom,omitempty"`
}

// Service is one port of a Service. Its namespace defaults to the release's.
type Service struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Port      int32  `json:"port"`
}

// CheckSeries is what a soak has seen of one check. A long one is thinned out, to the worse of each two values.
type CheckSeries struct {
	Name   string       `json:"name"`
	Min    *float64     `json:"min,omitempty"`
	Max    *float64     `json:"max,omitempty"`
	Points []CheckPoint `json:"points"`
}

// CheckPoint is one value of a check.
type CheckPoint struct {
	At    time.Time `json:"at"`
	Value float64   `json:"value"`
}
