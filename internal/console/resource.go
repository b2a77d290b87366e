package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// surroundings are what bears on a release beside its runs.
type surroundings struct {
	// Resource is nil unless the release has a BelayRelease.
	Resource *shownResource
	// Planned are the freezes of the cluster's policy for its namespace.
	Planned []release.PlannedFreeze
	// Unseen says which of those could not be read.
	Unseen []string
}

// shownResource is a BelayRelease without its values.
type shownResource struct {
	Badge           badge
	Source, Account string
	// Standing is what the controller says of it, and Drift and Override are the messages of those conditions.
	Standing, Drift, Override string
	DriftMode                 string
	Dependencies              []place
}

// surroundings reads with the console's own account, since a deploying account need not have those rights.
func (v *visit) surroundings() (around surroundings) {
	client, err := v.cluster.own.releases()
	if err != nil { // reading the release reports that
		return around
	}
	readPlanned := parallel.Begin(func() ([]release.PlannedFreeze, error) {
		return client.PlannedFreezes(v.ctx, v.Namespace)
	})
	resources, err := client.Resources(v.ctx, v.Namespace, v.Name)
	if len(resources) > 0 {
		around.Resource = new(resourceOf(v.place, resources[0]))
	}
	if err != nil && !apierrors.IsForbidden(err) { // which is also the answer in a cluster that has no such kind
		around.Unseen = append(around.Unseen, "Its BelayRelease could not be read: "+text.Line(err.Error(), 300))
	}
	if around.Planned, err = readPlanned(); err != nil {
		around.Unseen = append(around.Unseen, "The cluster's freezes could not be read: "+text.Line(err.Error(), 300))
	}
	return around
}

func resourceOf(at place, br v1alpha1.BelayRelease) shownResource {
	whileTrue := func(kind string) string {
		if found := apimeta.FindStatusCondition(br.Status.Conditions, kind); found != nil && found.Status == "True" {
			return found.Message
		}
		return ""
	}
	shown := shownResource{
		Badge:    resourceBadge(br),
		Source:   sourceOf(br.Spec.Source),
		Account:  string(br.Spec.ServiceAccountName),
		Standing: standingOf(br),
		Drift:    whileTrue(v1alpha1.Drifted),
		Override: strings.TrimSuffix(whileTrue(v1alpha1.Overridden), " belay status shows the lines."),
		DriftMode: map[v1alpha1.DriftMode]string{
			v1alpha1.CorrectDrift: "The controller corrects it.", v1alpha1.IgnoreDrift: "The controller ignores it.",
		}[br.Spec.Drift],
	}
	shown.DriftMode = cmp.Or(shown.DriftMode, "The controller reports it, and does not correct it.")
	for _, dependency := range br.Spec.DependsOn {
		namespace := cmp.Or(string(dependency.Namespace), br.Namespace)
		shown.Dependencies = append(shown.Dependencies, at.releaseAt(namespace, string(dependency.Name)))
	}
	return shown
}

// standingOf leaves to the run's own page what that says better.
func standingOf(br v1alpha1.BelayRelease) string {
	ready := apimeta.FindStatusCondition(br.Status.Conditions, v1alpha1.Ready)
	switch {
	case ready == nil || br.Status.ObservedGeneration < br.Generation:
		return "The controller has not seen its latest spec yet."
	case br.Status.Phase == v1alpha1.Waiting && ready.Reason == run.ReasonFrozen:
		return "The controller continues the run by itself when the freeze has ended."
	case br.Status.Phase == v1alpha1.Paused:
		return "A commit that corrects the chart or the values continues the run that is paused."
	case br.Status.Phase == v1alpha1.AwaitingApproval:
		return "The run of its latest spec awaits approval."
	default:
		return ready.Message
	}
}

func sourceOf(source v1alpha1.Source) string {
	if flux := source.FluxRef; flux != nil {
		return strings.TrimSuffix(fmt.Sprintf("Flux's %s %s, at %s", flux.Kind, flux.Name, flux.Path), ", at ")
	}
	repo := source.Repo
	if parsed, err := url.Parse(repo); err == nil { // a login can stand in either
		parsed.User, parsed.RawQuery = nil, ""
		repo = parsed.String()
	}
	return strings.TrimSpace(source.Chart+" "+cmp.Or(source.Version, "(the newest version)")) + " from " + repo
}
