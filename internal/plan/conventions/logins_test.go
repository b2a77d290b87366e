package conventions

import (
	"fmt"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/kube/kubetest"
	"github.com/belay/belay/internal/rules/manifest"
)

func TestALoginIsChosenAsTheKubeletWould(t *testing.T) {
	secret := func(name, config string) manifest.Object {
		return kubetest.Object(t, fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson,
			metadata: {name: %s}, stringData: {.dockerconfigjson: '%s'}}`, name, config))
	}
	objects := []manifest.Object{secret("broken", "{"), secret("logins", `{"auths": {
		"registry.test": {"username": "all"}, "registry.test/a": {"username": "a"},
		"https://registry.test/b": {"username": "b"}, "*.wild.test": {"username": "wild"},
		"docker.io": {"username": "hub"}}}`)}
	pod := kubetest.Object(t, `{apiVersion: v1, kind: Pod, metadata: {name: web},
		spec: {imagePullSecrets: [{name: broken}, {name: logins}]}}`)
	for image, user := range map[string]string{
		"registry.test/a/web": "a", "registry.test/b/web": "b", "registry.test/c/web": "all",
		"eu.wild.test/web": "wild", "team/web": "hub", "other.test/web": "",
	} {
		repository, err := name.NewRepository(image)
		require.NoError(t, err)
		login, err := logins{kubetest.New(t).Cluster, objects}.find(t.Context(), repository,
			&workload{object: pod, template: pod.Object})
		require.NoError(t, err)
		config, err := login.Authorization()
		require.NoError(t, err)
		require.Equal(t, user, config.Username, image)
	}
}
