// Package record reads and writes Helm's release Secrets, which the code calls records, and has the rules for how their
// status changes. Unlike Helm's storage driver, it writes by compare-and-swap.
package record

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helm "helm.sh/helm/v4/pkg/release/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Release is a record's content.
type Release = helm.Release

// Status is Helm's word for where a record stands.
type Status = common.Status

// The statuses that Belay writes.
const (
	Deployed     = common.StatusDeployed
	Failed       = common.StatusFailed
	Superseded   = common.StatusSuperseded
	Uninstalling = common.StatusUninstalling
	Uninstalled  = common.StatusUninstalled
)

const secretType = "helm.sh/release.v1"

// runAnnotation names the run that made a record. It is no label, because Helm hands labels on to later revisions.
const runAnnotation = "belay.dev/run"

// chartAnnotation has the digest of the chart's files, of which a record keeps only some.
const chartAnnotation = "belay.dev/chart-digest"

// helm3Annotation marks a record that Belay has rendered as Helm 3 would, since it continues a release of Helm 3's.
const helm3Annotation = "belay.dev/from-helm-3"

// IsFromHelm3 reports whether Helm 3 has rendered the revision, or Belay has in its way. Helm 4 names a method of
// applying in each record, and so does Belay.
func IsFromHelm3(head Head, content *Release) bool {
	return content.ApplyMethod == "" || head.metadata.Annotations[helm3Annotation] == "true"
}

// SystemLabels are the labels that Helm keeps for itself.
func SystemLabels() []string {
	return []string{"name", "owner", "status", "version", "createdAt", "modifiedAt"}
}

// Head is what a record's metadata says. The zero Head stands for no record.
type Head struct {
	Release, Namespace string
	Revision           int
	Status             Status
	UID                types.UID
	// Run is the ID of the run that made it. It is empty for a record that Helm made.
	Run               string
	Created, Modified time.Time
	// ChartDigest is empty unless a run has made it from a chart.
	ChartDigest string
	// Origin is set if a BelayRelease has adopted the record.
	Origin Origin
	// metadata is as it was listed, so that Replace can write without reading first.
	metadata meta.ObjectMeta
}

// Exists reports whether there is such a record.
func (h Head) Exists() bool { return h.UID != "" }

// IsInstalled reports whether there is such a record, and it is not one that an uninstall has kept.
func (h Head) IsInstalled() bool { return h.Exists() && h.Status != Uninstalled }

// HeadOf reads a record's metadata.
func HeadOf(secret meta.ObjectMeta) Head {
	revision, _ := strconv.Atoi(secret.Labels["version"]) // Helm always writes a number
	head := Head{
		Release:     secret.Labels["name"],
		Namespace:   secret.Namespace,
		Origin:      OriginOf(secret),
		Revision:    revision,
		Status:      Status(secret.Labels["status"]),
		UID:         secret.UID,
		Run:         secret.Annotations[runAnnotation],
		ChartDigest: secret.Annotations[chartAnnotation],
		Created:     secret.CreationTimestamp.Time,
		Modified:    secret.CreationTimestamp.Time,
		metadata:    secret,
	}
	if seconds, err := strconv.ParseInt(secret.Labels["modifiedAt"], 10, 64); err == nil {
		head.Modified = time.Unix(seconds, 0)
	}
	return head
}

// Name is the name of a record's Secret.
func Name(release string, revision int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision)
}

// Chart names a record's chart as Helm does.
func Chart(content *Release) string {
	if content.Chart == nil || content.Chart.Metadata == nil {
		return ""
	}
	return content.Chart.Metadata.Name + "-" + content.Chart.Metadata.Version
}

// RolledBackTo is the revision that a record restores, or 0 if it is nil or not a rollback's. Helm 3 says so only in
// the description.
func RolledBackTo(content *Release) (revision int) {
	if content == nil {
		return 0
	}
	_, _ = fmt.Sscanf(content.Info.Description, "Rollback to %d", &revision) // any other description leaves it 0
	return cmp.Or(content.Info.RollbackRevision, revision)
}
