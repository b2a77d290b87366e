package source

import (
	"errors"
	"fmt"

	"helm.sh/helm/v4/pkg/action"
	anychart "helm.sh/helm/v4/pkg/chart"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

func (l Loader) localChart(from release.Source, isFolder bool) (*bundle.Source, error) {
	if from.Fetch.Verify {
		if _, err := downloader.VerifyChart(from.Ref, from.Ref+".prov", from.Fetch.Keyring); err != nil {
			return nil, fmt.Errorf("verifying %s: %w", from.Ref, err)
		}
	}
	source, err := loadChart(from.Ref)
	mayUpdate := from.Fetch.DependencyUpdate && isFolder
	if !errors.Is(err, errDependencies) || !mayUpdate {
		return source, err
	}
	if err := l.updateDependencies(from); err != nil {
		return nil, err
	}
	return loadChart(from.Ref)
}

// updateDependencies does what `helm dependency update` does.
func (l Loader) updateDependencies(from release.Source) error {
	settings := settingsFor(from.Fetch)
	client, err := registryClient(from, settings)
	if err != nil {
		return err
	}
	manager := downloader.Manager{
		Out:              l.Progress,
		ChartPath:        from.Ref,
		Keyring:          from.Fetch.Keyring,
		Getters:          getter.All(settings),
		RegistryClient:   client,
		RepositoryConfig: settings.RepositoryConfig,
		RepositoryCache:  settings.RepositoryCache,
		ContentCache:     settings.ContentCache,
	}
	if err := manager.Update(); err != nil {
		return fmt.Errorf("updating the dependencies of %s: %w", from.Ref, err)
	}
	return nil
}

var errDependencies = errors.New("run `helm dependency build`, or add --dependency-update")

func loadChart(path string) (*bundle.Source, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("loading the chart %s: %w", path, err)
	}
	if kind := loaded.Metadata.Type; kind != "" && kind != "application" {
		return nil, fmt.Errorf("%s is a %s chart, which cannot be installed", path, kind)
	}
	if err := checkDependencies(loaded); err != nil {
		return nil, fmt.Errorf("the dependencies of %s: %w; %w", path, err, errDependencies)
	}
	source := &bundle.Source{Chart: true, Name: loaded.Name()}
	for _, file := range loaded.Raw {
		source.Files = append(source.Files, bundle.File{Name: file.Name, Data: file.Data})
	}
	return source, nil
}

func checkDependencies(loaded *chart.Chart) error {
	var wanted []anychart.Dependency
	for _, dependency := range loaded.Metadata.Dependencies {
		wanted = append(wanted, dependency)
	}
	return action.CheckDependencies(loaded, wanted)
}
