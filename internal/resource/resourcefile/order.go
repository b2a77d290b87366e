package resourcefile

import (
	"errors"
	"slices"

	"github.com/belay/belay/internal/resource"
)

// Key names the release.
func (r Release) Key() resource.Key { return resource.KeyOf(r.BelayRelease) }

// inOrder puts each release after those that it depends on, and otherwise keeps the order of the files.
func inOrder(releases []Release) ([]Release, error) {
	byKey := map[resource.Key]Release{}
	var errs []error
	for _, r := range releases {
		if first, isKnown := byKey[r.Key()]; isKnown {
			errs = append(errs, r.Errorf([]any{"metadata", "name"},
				"the release %s is defined twice; the first is in %s", r.Key(), first.Place()))
			continue
		}
		byKey[r.Key()] = r
	}
	for _, r := range releases {
		for i, key := range resource.Dependencies(r.BelayRelease) {
			if _, isKnown := byKey[key]; !isKnown {
				errs = append(errs, r.Errorf([]any{"spec", "dependsOn", i},
					"%s depends on %s, which is in none of the files; give its file too", r.Name, key))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	dependenciesOf := func(key resource.Key) []resource.Key { return resource.Dependencies(byKey[key].BelayRelease) }
	for _, r := range releases {
		if cycle := resource.Cycle(r.Key(), dependenciesOf); cycle != nil {
			return nil, r.Errorf([]any{"spec", "dependsOn", slices.Index(dependenciesOf(r.Key()), cycle[1])},
				"dependsOn has a cycle: %s", resource.Chain(cycle))
		}
	}

	var ordered []Release
	isPlaced := map[resource.Key]bool{}
	var place func(resource.Key)
	place = func(key resource.Key) {
		if !isPlaced[key] {
			isPlaced[key] = true
			for _, dependency := range dependenciesOf(key) {
				place(dependency)
			}
			ordered = append(ordered, byKey[key])
		}
	}
	for _, r := range releases {
		place(r.Key())
	}
	return ordered, nil
}
