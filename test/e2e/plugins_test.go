package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Each plugin first checks, as the popular ones do, that HELM_BIN is a Helm and that it is told where the release is.
const pluginPreamble = `#!/bin/sh
set -eu
"$HELM_BIN" version --short | grep -q '^v4\.[0-9]*\.[0-9]*$'
"$HELM_BIN" list -o json | grep -q '^\['
test "$HELM_NAMESPACE $HELM_KUBECONTEXT" = "NS lab"
`

func (w world) withPlugins(chart string) world {
	const head = "apiVersion: v1\nversion: 1.0.0\nruntime: subprocess\n"
	const command = "runtimeConfig: {platformCommand: [{command: $HELM_PLUGIN_DIR/run}]}"
	return w.with("HELM_NAMESPACE=", "HELM_PLUGINS="+w.files(
		"vault/plugin.yaml", head+`name: vault
type: getter/v1
config: {protocols: [vault]}
runtimeConfig: {protocolCommands: [{protocols: [vault], platformCommand: [{command: run}]}]}`,
		"vault/run", pluginPreamble+`case $4 in
  vault://values) echo 'fromFile: from-the-vault';;
  vault://key) printf key-of-the-vault;;
  *) dir=$(mktemp -d); "$HELM_BIN" package `+chart+` -d $dir >&2; cat $dir/*.tgz; rm -r $dir;;
esac`,
		"stamp/plugin.yaml", head+"name: stamp\ntype: postrenderer/v1\n"+command,
		"stamp/run", pluginPreamble+`sed "s/unstamped/$1/"`,
		"tty/plugin.yaml", head+"name: tty\ntype: cli/v1\n"+command,
		"tty/run", "#!/bin/sh\ntest -t 1 && "+w.program+" help fix",
		"pass/plugin.yaml", head+"name: pass\ntype: cli/v1\n"+command,
		"pass/run", "#!/bin/sh\n"+`"$HELM_BIN" "$@"`,
		"wrap/plugin.yaml", head+"name: wrap\ntype: cli/v1\n"+command,
		"wrap/run", pluginPreamble+`"$HELM_BIN" "$@" --set wrapped=yes`,
	))
}

func TestPluginsOfEachTypeUnderBothNames(t *testing.T) {
	for name, program := range map[string]string{"helm": "helm", "belay": "$BELAY"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {stamp: unstamped,
  given: "{{ .Values.fromFile }} {{ .Values.key }} {{ .Values.wrapped }}"}}`)
			w = w.linked().withPlugins(chart).with("BELAY=" + w.program)
			rest := w.fill(" upgrade --install shop vault://charts/app-1.0.0.tgz -n NS --kube-context lab" +
				" -f vault://values --set-file key=vault://key --post-renderer stamp --post-renderer-args stamped")

			w.sh(program+rest).exits(0, "deployed")
			require.Equal(t, map[string]any{"stamp": "stamped", "given": "from-the-vault key-of-the-vault "},
				w.data("v1/ConfigMap/a"))
			w.sh(program+" wrap"+rest).exits(0, "has been upgraded")
			require.Equal(t, "from-the-vault key-of-the-vault yes", w.data("v1/ConfigMap/a")["given"])
			require.NotContains(t, w.belay("diff", "shop", "-n", w.namespace).exits(0, "*** *** yes").said(), "vault")
			w.sh("BELAY_REQUIRE_APPROVAL=true "+program+" wrap"+rest).exits(3, "--kubeconfig "+w.kubeconfig)
		})
	}
}

func TestAnUninstallThroughAPluginUnderBelaysNameHoldsForData(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(volumeClaim("data")), "--wait=hookOnly").exits(0)
	w.withPlugins("").belay("pass", "uninstall", "shop", "-n", w.namespace).exits(3, "PersistentVolumeClaim/data")
}

func TestAPluginHasTheTerminalAndCanStillCallBelay(t *testing.T) {
	newWorld(t).withPlugins("").onTerminal("tty").exits(0, "belay fix NAME")
}
