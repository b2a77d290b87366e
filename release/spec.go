// Package release has Belay's public types: what a run is asked to do, what it reports, and what a person can decide.
// Their JSON forms are stable.
package release

import (
	"errors"
	"fmt"
	"regexp"
)

// Operation is what a run does to a release.
type Operation string

// The operations. All four are walked by the same workflow.
const (
	Install   Operation = "install"
	Upgrade   Operation = "upgrade"
	Rollback  Operation = "rollback"
	Uninstall Operation = "uninstall"
)

// Values are a chart's values. Only the chart knows their shape.
type Values = map[string]any

// Spec asks for one run. It is also the plain JSON that starts a run from Temporal's web UI.
type Spec struct {
	// Operation defaults to an upgrade that installs a missing release.
	Operation Operation `json:"operation,omitempty"`
	Release   string    `json:"release"`
	Namespace string    `json:"namespace"`
	// Revision is the target of a rollback. Zero means the last one that succeeded.
	Revision int `json:"revision,omitempty"`
	// Reason is in the run's audit entries, and is recorded with the decision that ends a run on hold. A rollback that
	// ends none has it as a decision of its own.
	Reason string `json:"reason,omitempty"`

	Source
	Values     Values      `json:"values,omitempty"`
	ValuesFrom []SecretKey `json:"valuesFrom,omitempty"`
	// Sensitive are texts among the values to mask wherever they land, as those from ValuesFrom are.
	Sensitive []string `json:"-"`

	Unattended
	Options
	Limits
}

// Unattended is what a pipeline asks of the command or the SDK client that starts its run.
type Unattended struct {
	// LockTimeout is how long to wait for another run that is running. A run with one never starts after a run that was
	// asked for later.
	LockTimeout Duration `json:"lockTimeout,omitempty"`
	// DecisionTimeout is how long to continue following the run at each hold, for someone to answer it.
	DecisionTimeout Duration `json:"decisionTimeout,omitempty"`
	// SkipUnchanged starts no run if the release is deployed, and neither its objects nor its hooks would change.
	// It still waits for the release's objects, and is refused if they do not become ready.
	SkipUnchanged bool `json:"skipUnchanged,omitempty"`
	// Hold names the hold that a rollback or an uninstall is to end. It is refused if that is not the open one. Without
	// it, a run that a person has paused is not ended.
	Hold string `json:"hold,omitempty"`
}

// Source says where a release's objects come from.
type Source struct {
	// Ref is a chart (folder, archive, repo/name, URL, oci://), a Kustomize
	// folder, a YAML or JSON file or folder, or "-" for standard input.
	Ref     string `json:"source,omitempty"`
	Repo    string `json:"repo,omitempty"`
	Version string `json:"version,omitempty"`
	// PlainHTTP reaches an OCI registry without TLS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// Fetch holds logins and local paths, so it never leaves the caller's process.
	Fetch Fetch `json:"-"`
}

// Fetch holds Helm's options for downloading a chart.
type Fetch struct {
	Username, Password        string
	PassCredentials           bool
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	Verify                    bool
	Keyring                   string
	DependencyUpdate          bool

	// These four default to Helm's own locations.
	RepositoryConfig, RepositoryCache, RegistryConfig, ContentCache string
}

// SecretKey names a values file kept in a Secret of the release's namespace.
type SecretKey struct {
	Secret string `json:"secret"`
	// Key defaults to values.yaml.
	Key string `json:"key,omitempty"`
}

// Options are a run's switches. Most mean what Helm's flag of the same name means.
type Options struct {
	CreateNamespace bool `json:"createNamespace,omitempty"`
	RequireApproval bool `json:"requireApproval,omitempty"`
	// Supersede first ends a run that is held or whose owner is lost, or takes over from a Helm that died. It also
	// replaces an earlier run's hook that has never started.
	Supersede bool `json:"supersede,omitempty"`
	// ApproveDeletions lets data be destroyed without asking: by deleting or replacing a claim, a Namespace or a CRD,
	// or by taking fields from a CRD.
	ApproveDeletions bool `json:"approveDeletions,omitempty"`
	// WaitForHooksOnly is --wait=hookOnly.
	WaitForHooksOnly bool `json:"waitForHooksOnly,omitempty"`
	// ContinueOnTimeout is --on-timeout continue.
	ContinueOnTimeout bool `json:"continueOnTimeout,omitempty"`

	ForceConflicts bool `json:"forceConflicts,omitempty"`
	// ReplaceObjects names objects, as Kind/name, to delete and create again.
	ReplaceObjects []string `json:"replaceObjects,omitempty"`
	// PruneFirst names old objects, as Kind/name, to prune before the apply and not after the wait.
	PruneFirst []string `json:"pruneFirst,omitempty"`
	// ServerSide says how objects are applied. Without it, they are as the last revision was, and a new release is
	// applied server-side.
	ServerSide *bool `json:"serverSide,omitempty"`
	// AllowUnknownFields is Helm's --disable-openapi-validation.
	AllowUnknownFields bool `json:"allowUnknownFields,omitempty"`
	TakeOwnership      bool `json:"takeOwnership,omitempty"`
	NoPreflight        bool `json:"noPreflight,omitempty"`
	NoHooks            bool `json:"noHooks,omitempty"`
	SkipCRDs           bool `json:"skipCRDs,omitempty"`
	// ReuseName is Helm's install --replace.
	ReuseName bool `json:"reuseName,omitempty"`

	ResetValues          bool     `json:"resetValues,omitempty"`
	ReuseValues          bool     `json:"reuseValues,omitempty"`
	ResetThenReuseValues bool     `json:"resetThenReuseValues,omitempty"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation,omitempty"`
	SubchartNotes        bool     `json:"subchartNotes,omitempty"`
	EnableDNS            bool     `json:"enableDNS,omitempty"`
	PostRenderer         string   `json:"postRenderer,omitempty"`
	PostRendererArgs     []string `json:"-"`

	// NoLogs keeps the logs of hooks from being passed on while they run. That of a failure is shown all the same.
	NoLogs bool `json:"noLogs,omitempty"`
	// CIURL links to the job that has started the run.
	CIURL string `json:"ciURL,omitempty"`

	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// HistoryMax is how many revisions to keep. Zero keeps all.
	HistoryMax  int    `json:"historyMax,omitempty"`
	KeepHistory bool   `json:"keepHistory,omitempty"`
	Cascade     string `json:"cascade,omitempty"`

	Verification

	// Notify is told of each hold and of the ending. Its URL is often a secret, so it stays out of history.
	Notify Webhook `json:"-"`
}

// Webhook is where notifications go.
type Webhook struct {
	URL string `json:"url,omitempty"`
	// Slack and Teams each send a message in that program's format, instead of the status as JSON.
	Slack bool `json:"slack,omitempty"`
	Teams bool `json:"teams,omitempty"`
}

var (
	dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	dnsName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
)

// ValidateName applies Helm's rule for release names.
func ValidateName(name string) error {
	if len(name) > 53 || !dnsName.MatchString(name) {
		return fmt.Errorf("%.80q is not a release name: "+
			"use up to 53 lower-case letters, digits, '-' and '.', starting and ending with a letter or digit", name)
	}
	return nil
}

// Validate reports what is wrong with the request itself, without looking at a source or a cluster.
func (s Spec) Validate() error {
	if err := ValidateName(s.Release); err != nil {
		return err
	}
	if len(s.Namespace) > 63 || !dnsLabel.MatchString(s.Namespace) {
		return fmt.Errorf("%.80q is not a namespace: use up to 63 lower-case letters, digits and '-'", s.Namespace)
	}
	switch s.Operation {
	case "", Install, Upgrade:
		if s.Ref == "" {
			return errors.New("no source was given: name a chart, a Kustomize folder or YAML files")
		}
	case Rollback, Uninstall:
	default:
		return fmt.Errorf("%.40q is not an operation: use install, upgrade, rollback or uninstall", s.Operation)
	}
	switch s.Cascade {
	case "", "background", "foreground", "orphan":
	default:
		return fmt.Errorf("%.40q is not a way to cascade: use background, foreground or orphan", s.Cascade)
	}
	if s.Revision < 0 || s.HistoryMax < 0 {
		return errors.New("a revision or a history limit cannot be negative")
	}
	switch {
	case s.LockTimeout < 0 || s.DecisionTimeout < 0:
		return errors.New("a timeout cannot be negative")
	case s.Hold != "" && s.Operation != Rollback && s.Operation != Uninstall:
		return errors.New("only a rollback or an uninstall can name the ID of a pause to end")
	case s.Soak < 0:
		return errors.New("the soak cannot be negative")
	case s.Operation == Uninstall && (s.Test || s.Soak > 0):
		return errors.New("an uninstall leaves nothing to test or to soak")
	}
	return s.Limits.Validate()
}
