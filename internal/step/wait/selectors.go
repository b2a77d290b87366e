package wait

import (
	"maps"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/rules/manifest"
)

// mostPodFeeds is how many watches a wait opens on one namespace's pods, before it merges them into one.
const mostPodFeeds = 8

// PodLabels are labels that all of a workload's pods have. They are nil for any other object.
func PodLabels(o manifest.Object) labels.Set {
	ref := manifest.RefOf(o)
	isJob := ref.Is("batch", "Job")
	if !isJob && !ref.Is("apps", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet") {
		return nil
	}
	if isJob && manifest.Map(o.Object, "spec", "selector") == nil {
		return labels.Set{"job-name": ref.Name}
	}
	set := labels.Set{}
	selector := manifest.Map(o.Object, "spec", "selector", "matchLabels")
	for key := range selector {
		set[key] = manifest.String(selector, key)
	}
	if _, err := meta.LabelSelectorAsSelector(&meta.LabelSelector{MatchLabels: set}); err != nil {
		return nil
	}
	return set
}

func allPodsIn(namespace string) query {
	return query{apiVersion: "v1", kind: "Pod", namespace: namespace}
}

func (w Waiter) podQueriesByNamespace(targets []Target) map[string][]query {
	queries := map[string][]query{}
	for _, target := range targets {
		switch namespace := target.Namespace; {
		case !target.needsPods() || queries[namespace] != nil:
		case len(w.Deletion.Pods) > 0: // a named pod that is not the release's must be told from one that is gone
			queries[namespace] = []query{allPodsIn(namespace)}
		default:
			queries[namespace] = podQueries(namespace, targets)
		}
	}
	return queries
}

// podQueries cover the pods of the namespace's targets, and as few others as they can.
func podQueries(namespace string, targets []Target) []query {
	all := allPodsIn(namespace)
	var narrow []query
	var sets []labels.Set
	for _, target := range targets {
		if target.Namespace != namespace || !target.needsPods() {
			continue
		}
		q := all
		if target.Is("", "Pod") {
			q.fields = "metadata.name=" + target.Name
		} else {
			q.labels = target.PodLabels.String()
		}
		if q == all {
			return []query{all}
		}
		if !slices.Contains(narrow, q) {
			narrow = append(narrow, q)
			sets = append(sets, target.PodLabels)
		}
	}
	if len(narrow) <= mostPodFeeds {
		return narrow
	}
	all.labels = covering(sets)
	return []query{all}
}

// covering is a selector that matches whatever any of the sets does, by the keys that they share.
func covering(sets []labels.Set) string {
	const mostValues = 100 // it is part of an address
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(sets[0])) {
		values := map[string]bool{}
		for _, set := range sets {
			values[set[key]] = true
		}
		if !values[""] && len(values) <= mostValues {
			terms = append(terms, key+" in ("+strings.Join(slices.Sorted(maps.Keys(values)), ",")+")")
		}
	}
	return strings.Join(terms, ",")
}
