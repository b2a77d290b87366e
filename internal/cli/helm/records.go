package helm

import (
	"errors"
	"fmt"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/cli"
	helmrelease "helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/starter"
)

// Records reads releases as Helm does.
type Records struct{ helm *action.Configuration }

// RecordsIn sends no request. An empty namespace means all.
func RecordsIn(config starter.Config, namespace string) (Records, error) {
	settings := cli.New()
	settings.KubeConfig = config.Kubeconfig
	settings.KubeContext = config.KubeContext
	settings.KubeAPIServer = config.KubeAPIServer
	settings.KubeToken = config.KubeToken
	settings.KubeAsUser = config.KubeAsUser
	settings.KubeAsGroups = config.KubeAsGroups
	settings.KubeCaFile = config.KubeCAFile
	settings.KubeTLSServerName = config.KubeTLSServerName
	settings.KubeInsecureSkipTLSVerify = config.KubeInsecure
	records := Records{action.NewConfiguration()}
	return records, records.helm.Init(settings.RESTClientGetter(), namespace, "secret")
}

// Last is a release's latest record, or nil.
func (r Records) Last(name string) (*record.Release, error) {
	found, err := r.helm.Releases.Last(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	return asRecord(found, err)
}

// Get is the record of one revision.
func (r Records) Get(name string, revision int) (*record.Release, error) {
	return asRecord(r.helm.Releases.Get(name, revision))
}

func asRecord(found helmrelease.Releaser, err error) (*record.Release, error) {
	content, _ := found.(*record.Release)
	if err != nil || content == nil {
		return nil, fmt.Errorf("reading Helm's release Secret: %w", err)
	}
	return content, nil
}

// Filter is the flags of Helm's list that go by what only a record has.
type Filter struct {
	Selector                                                         string
	Deployed, Failed, Pending, Superseded, Uninstalled, Uninstalling bool
}

// List is the records that Helm's list gives with those flags.
func (r Records) List(filter Filter) (records []*record.Release, _ error) {
	list := action.NewList(r.helm)
	list.Selector = filter.Selector
	list.Deployed = filter.Deployed
	list.Failed = filter.Failed
	list.Pending = filter.Pending
	list.Superseded = filter.Superseded
	list.Uninstalled = filter.Uninstalled
	list.Uninstalling = filter.Uninstalling
	list.SetStateMask()
	all, err := list.Run()
	if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	for _, found := range all {
		content, err := asRecord(found, nil)
		if err != nil {
			return nil, err
		}
		records = append(records, content)
	}
	return records, nil
}
