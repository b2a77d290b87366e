package fromflux

import (
	"cmp"
	"strings"
)

func (c *conversion) convertOptions() {
	for _, same := range [][2]string{
		{"interval", "interval"},
		{"maxHistory", "historyMax"},
		{"healthCheckExprs", "readiness"},
		{"test.enable", "test"},
		{"uninstall.keepHistory", "keepHistory"},
		{"uninstall.deletionPropagation", "cascade"},
	} {
		set(c.spec, same[1], c.left.take(same[0]))
	}
	timeout := cmp.Or(c.left.take("upgrade.timeout"), c.left.take("timeout"), c.left.take("install.timeout"))
	set(c.spec, "timeout", timeout)
	// Flux has these once for installs and once for upgrades. A release that is moved has only upgrades before it.
	for _, twice := range [][2]string{
		{"disableHooks", "noHooks"},
		{"disableWait", "waitForHooksOnly"},
		{"disableOpenAPIValidation", "allowUnknownFields"},
		{"disableSchemaValidation", "skipSchemaValidation"},
	} {
		install, upgrade := c.left.take("install."+twice[0]), c.left.take("upgrade."+twice[0])
		set(c.spec, twice[1], upgrade)
		if isSet(install) != isSet(upgrade) {
			c.note("%s differs between install and upgrade, and the upgrade setting is now used for both", twice[0])
		}
	}
	c.convertCRDs()
	c.convertDrift()
	c.dropBehaviour()
}

func (c *conversion) convertCRDs() {
	skipsInstall := isSet(c.left.take("install.skipCRDs"))
	skipsInstall = c.left.takeText("install.crds") == "Skip" || skipsInstall
	skipsUpgrade := cmp.Or(c.left.takeText("upgrade.crds"), "Skip") == "Skip"
	set(c.spec, "skipCRDs", skipsInstall && skipsUpgrade)
	if skipsUpgrade && !skipsInstall {
		c.note("an upgrade also updates the CRDs in the chart's crds folder, which Flux skips; skipCRDs turns that off")
	}
}

func (c *conversion) convertDrift() {
	modes := map[string]string{"enabled": "Correct", "warn": "Report", "disabled": "Ignore"}
	mode := modes[c.left.takeText("driftDetection.mode")]
	if isSet(c.left.take("driftDetection.ignore")) && mode == "Correct" {
		mode = "Report"
		c.note("driftDetection.ignore has no counterpart, so drift is only reported. " +
			"What controllers and autoscalers write is never drift")
	}
	set(c.spec, "drift", mode)
}

// dropBehaviour drops the fields that say how Flux goes about it, and not what it deploys.
func (c *conversion) dropBehaviour() {
	for _, group := range []struct {
		why   string
		paths []string
	}{
		{"Belay pauses on a failure, and never retries, rolls back or uninstalls by itself", []string{
			"install.remediation", "install.strategy", "upgrade.remediation", "upgrade.strategy",
			"upgrade.cleanupOnFail", "rollback", "test.ignoreFailures",
		}},
		{"Belay has one timeout and one way of waiting, which includes Jobs", []string{
			"waitStrategy", "install.disableWaitForJobs", "upgrade.disableWaitForJobs", "test.timeout",
			"uninstall.timeout", "uninstall.disableWait",
		}},
		{"Belay applies as the last revision did; serverSide, forceConflicts and replaceObjects change that", []string{
			"install.serverSideApply", "upgrade.serverSideApply", "upgrade.force",
		}},
		{"set it in the BelayRelease too, if the release is to stay as it is", []string{"suspend"}},
		{"the namespace must be there already, since the BelayRelease is in it", []string{"install.createNamespace"}},
	} {
		var dropped []string
		for _, path := range group.paths {
			if isSet(c.left.take(path)) {
				dropped = append(dropped, path)
			}
		}
		if len(dropped) > 0 {
			c.note("left out %s: %s", strings.Join(dropped, ", "), group.why)
		}
	}
	for _, idle := range []string{
		"persistentClient", "postRenderStrategy", "install.replace", "install.disableTakeOwnership",
		"upgrade.disableTakeOwnership", "upgrade.chartNameChangeStrategy",
	} {
		c.left.take(idle)
	}
}
