package proposal

import (
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/release"
)

// format1 must open in every later release.
const format1 = `{"id": "a5b5f4cf", "namespace": "prod", "release": "shop",
  "authors": [{"name": "ci", "confirmed": true}],
  "since": "2026-12-31T12:00:00Z", "with": ["prod/shop"], "askedAt": "2026-12-31T11:59:58Z", "paths": ["releases"],
  "inNamespace": "prod", "file": "f", "input": "i", "openRun": "r", "redeploy": true,
  "options": {"requireApproval": true, "notify": {"url": "https://hooks.example/secret"}},
  "shown": {"release": "shop", "namespace": "prod", "file": "releases/shop.yaml, line 1", "phase": "AwaitingApproval"},
  "review": {"rendered": "d", "effects": ["update Deployment/web"]},
  "answer": {"action": "approve", "by": "lead", "at": "2026-12-31T12:05:00Z", "reason": ""}}`

func stored(name, format, content string) *core.Secret {
	return &core.Secret{
		ObjectMeta: meta.ObjectMeta{Name: prefix + name, Namespace: "prod", Labels: map[string]string{label: "a"}},
		Data:       map[string][]byte{"format": []byte(format), "proposal": []byte(content)},
	}
}

func TestTheStoredFormOpensWhole(t *testing.T) {
	p, err := decode(stored("prod.shop", "1", format1))
	require.NoError(t, err)
	require.Equal(t, "lead", p.Approval().Decision.By)
	again, err := encode(*p)
	require.NoError(t, err)
	require.JSONEq(t, format1, string(again.Data["proposal"]))

	p.Home, p.Shown.Status = "default", &release.Status{Notes: "notes"}
	elsewhere, err := encode(*p)
	require.NoError(t, err)
	require.NotRegexp(t, "hooks.example|notes", string(elsewhere.Data["proposal"]))
}

func TestOneThatCannotBeReadFailsOnlyThoseWhoWantIt(t *testing.T) {
	store := Store{Cluster: &kube.Cluster{Typed: fake.NewClientset(
		stored("prod.shop", "1", format1), stored("prod.damaged", "1", "{"), stored("prod.newer", "2", "{}"),
		stored("prod.copy", "1", format1))}}
	list := func(name string) ([]*Proposal, error) {
		return store.List(t.Context(), "prod", func(_, its string) bool { return its == name })
	}
	all, err := list("shop")
	require.NoError(t, err)
	require.Len(t, all, 1)
	for name, why := range map[string]string{"damaged": "is damaged", "copy": "is damaged", "newer": "upgrade Belay"} {
		_, err := list(name)
		require.ErrorContains(t, err, why)
	}
}
