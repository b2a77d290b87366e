//go:build operators

package e2e

import (
	"fmt"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/test/cluster"
)

// startFlux runs some of Flux's real controllers until the test ends.
func (w world) startFlux(names ...string) {
	for _, name := range names {
		flux, err := cluster.BuildFlux(background, "../operators", name)
		require.NoError(w.t, err)
		w.startOperator("flux-"+name, flux)
	}
}

// fluxShows waits for the Ready condition of one of Flux's objects.
func (w world) fluxShows(path, ready string, phrases ...string) {
	w.t.Helper()
	var seen output
	w.until(func() bool {
		o := w.get(path)
		for _, c := range manifest.Maps(o.Object, "status", "conditions") {
			fits := c["type"] == "Ready" && c["status"] == ready && c["observedGeneration"] == o.GetGeneration()
			for _, phrase := range phrases {
				fits = fits && strings.Contains(manifest.String(c, "message"), phrase)
			}
			if !strings.Contains(seen.String(), manifest.String(c, "message")) {
				fmt.Fprintln(&seen, c)
			}
			if fits {
				return true
			}
		}
		return false
	}, "for %s, which has had: %s", path, &seen)
}

// gitServer serves a repository over HTTP. commit commits all that is in its folder, and returns the commit's ID.
func (w world) gitServer(dir string) (url string, commit func() string) {
	program, err := exec.LookPath("git")
	require.NoError(w.t, err)
	git := func(args ...string) string {
		who := []string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.test"}
		return strings.TrimSpace(w.spawn(program, append(who, args...)...).exits(0).out.String())
	}
	git("init", "--initial-branch=main")
	backend := &cgi.Handler{
		Path: program,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	return w.serve(backend).URL + "/.git", func() string {
		git("add", ".")
		git("commit", "--message", "change")
		return git("rev-parse", "HEAD")
	}
}

func TestFluxFailsWithAPausedRunAndPassesWithTheNextCommit(t *testing.T) {
	g := serialWorld(t).git()
	g.startFlux("source", "kustomize")
	g.controller()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir+"/chart", os.DirFS(shop)))
	require.NoError(t, os.Mkdir(dir+"/apps", 0o700))
	url, commit := g.gitServer(dir)
	commitWith := func(version, image string) string {
		g.write(dir+"/chart/Chart.yaml", "{apiVersion: v2, name: shop, version: "+version+"}")
		g.write(dir+"/apps/shop.yaml", "---\n"+resourceWith("shop", `serviceAccountName: deployer,
  grace: 1s, maxAttempts: 2,
  source: {fluxRef: {kind: GitRepository, name: git, path: chart}}, values: {web: {image: "`+image+`"}}`))
		return commit()
	}
	first := commitWith("1.0.0", "lab/sh:1")
	g.apply(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: git},
  spec: {url: "`+url+`", ref: {branch: main}, interval: 2s}}`,
		`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps},
  spec: {sourceRef: {kind: GitRepository, name: git}, path: apps, targetNamespace: NS, prune: true, wait: true,
    interval: 1h, timeout: 1h}}`)
	const kustomization = "kustomize.toolkit.fluxcd.io/v1/Kustomization/apps"
	g.fluxShows(kustomization, "True", first)
	require.Equal(t, []string{"deployed"}, g.helmHistory())

	commitWith("1.1.0", "lab/web:missing")
	g.fluxShows(kustomization, "False", "BelayRelease/"+g.namespace+"/shop", "Failed")
	require.NotEmpty(t, g.shows("Stalled=True", "lab/web:missing").Events)

	g.fluxShows(kustomization, "True", commitWith("1.1.0", "lab/sh:2"))
	require.Equal(t, "shop-1.1.0", g.isReadyAt(2).Chart)
	require.Equal(t, 2, g.ran("migrations"))
}

func TestFluxHandsAReleaseOverAndTakesItBack(t *testing.T) {
	g := serialWorld(t).git()
	g.startFlux("source", "helm")
	g.controller()
	const path = "helm.toolkit.fluxcd.io/v2/HelmRelease/shop"
	flux := func(more string) string {
		return `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: NS},
  spec: {url: "` + g.repo + `", interval: 1h}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: NS},
  spec: {interval: 1h, serviceAccountName: deployer, ` + more + `,
    chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: charts}}}}}`
	}
	const values = "values: {web: {replicas: 1}}"
	g.apply(flux(values))
	g.fluxShows(path, "True")
	g.deploy(shop).exits(1, "HelmRelease", "manages this release")

	g.apply(g.belay("convert", filepath.Join(g.yaml(flux(values)), "all.yaml")).exits(0).out.String())
	g.shows("Stalled=True", "HelmRelease")
	g.apply(flux(values + ", suspend: true"))
	g.isReadyAt(1)
	g.shows("Drifted=False")
	g.delete(path)
	g.until(func() bool {
		live, err := g.cluster().Get(background, g.ref(path))
		return err == nil && live == nil
	})
	require.Equal(t, 1, g.ran("migrations"))
	g.commit("values: {web: {replicas: 2}}")
	g.isReadyAt(2)
	require.NotContains(t, g.get(web).GetLabels(), "helm.toolkit.fluxcd.io/name")

	g.delete(belayRelease + "shop")
	g.apply(flux("values: {web: {replicas: 3}}"))
	g.fluxShows(path, "True")
	require.Equal(t, []string{"superseded", "superseded", "deployed"}, g.helmHistory())
	require.EqualValues(t, 3, g.spec(web)["replicas"])
}
