package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	authorization "k8s.io/api/authorization/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
)

// letEveryoneReadThePolicy applies deploy/policy-reader.yaml. The shared cluster has it from the start, because some
// tests leave CRDs behind that make Belay insist on reading the policy, whichever account it uses.
func letEveryoneReadThePolicy() error {
	text, err := os.ReadFile("../../deploy/policy-reader.yaml")
	if err != nil {
		return err
	}
	documents, err := manifest.Parse(manifest.Split("policy-reader.yaml", string(text)))
	if err != nil {
		return err
	}
	cluster, err := admin()
	if err != nil {
		return err
	}
	for _, o := range manifest.Objects(documents) {
		client, err := cluster.ClientFor(background, manifest.RefOf(o))
		if err == nil {
			_, err = client.Apply(background, o.GetName(), o, meta.ApplyOptions{FieldManager: "operator"})
		}
		if err != nil {
			return fmt.Errorf("applying %s: %w", o.GetName(), err)
		}
	}
	return nil
}

// hideThePolicy takes the right to read the policy from confined accounts, until the test ends or calls reveal. It
// changes the whole cluster, so the test must run alone.
func (w world) hideThePolicy() (reveal func()) {
	reveal = func() {
		require.NoError(w.t, letEveryoneReadThePolicy())
		w.until(w.anyoneMayReadThePolicy)
	}
	w.t.Cleanup(reveal)
	operator := w
	operator.namespace = "belay-system"
	operator.delete("rbac.authorization.k8s.io/v1/RoleBinding/belay-policy-reader")
	w.until(func() bool { return !w.anyoneMayReadThePolicy() })
	return reveal
}

func (w world) anyoneMayReadThePolicy() bool {
	question := &authorization.SubjectAccessReview{Spec: authorization.SubjectAccessReviewSpec{
		Groups: []string{"system:authenticated"},
		ResourceAttributes: &authorization.ResourceAttributes{
			Verb: "get", Namespace: "belay-system", Resource: "configmaps", Name: "belay-policy",
		},
	}}
	reviews := lab.Client.AuthorizationV1().SubjectAccessReviews()
	answer, err := reviews.Create(background, question, meta.CreateOptions{})
	require.NoError(w.t, err)
	return answer.Status.Allowed
}

// This test changes API discovery for the whole cluster, and so runs alone. It must come before any test that
// installs Belay's chart, which its file's name sees to.
func TestAnAccountThatMayNotReadThePolicyDoesNotGoWithoutIt(t *testing.T) {
	w := serialWorld(t)
	w.hideThePolicy()
	confined := w.as(`[{apiGroups: [""], resources: [secrets, configmaps], verbs: ["*"]}]`)
	source := w.yaml(configMap("a"))
	confined.deploy(source).exits(0)

	w.define("belay.dev", "Marker")
	t.Cleanup(func() {
		w.delete("apiextensions.k8s.io/v1/CustomResourceDefinition/markers.belay.dev")
		w.until(func() bool {
			catalog, err := w.cluster().Discover(background)
			return err == nil && !catalog.HasGroup("belay.dev")
		})
	})
	w.until(func() bool {
		catalog, err := w.cluster().Discover(background)
		return err == nil && catalog.HasGroup("belay.dev")
	})
	confined.deploy(source).exits(3, "may not read the ConfigMap belay-policy", "policy-reader.yaml")
	confined.belay("skip", "shop").exits(1)
	w.belay("retry", "shop").exits(0)
}
