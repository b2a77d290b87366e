package kube

import (
	"context"
	"slices"

	authorization "k8s.io/api/authorization/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

// ReadSecrets lists the texts to mask for some Secrets. complete is false if one of them could not be read, or is gone
// though a pod needs it.
func (c *Cluster) ReadSecrets(ctx context.Context, references []secrets.Reference) (found []string, complete bool) {
	each := make([][]string, len(references))
	err := parallel.Each(references, func(i int, referred secrets.Reference) error {
		secret, err := c.Secrets(referred.Namespace).Get(ctx, referred.Name, meta.GetOptions{})
		if err != nil && referred.Optional {
			return IgnoreNotFound(err)
		}
		if err != nil {
			return err
		}
		for key, value := range secret.Data {
			each[i] = append(each[i], secrets.InSecretData(key, string(value))...)
		}
		return nil
	})
	logs.Dropped(ctx, "reading the Secrets that pods refer to", err)
	return slices.Concat(each...), err == nil
}

// LogAccess is the right to read a pod's log.
func LogAccess(namespace, pod string) *authorization.ResourceAttributes {
	return &authorization.ResourceAttributes{
		Verb: "get", Resource: "pods", Subresource: "log", Namespace: namespace, Name: pod,
	}
}

// MayReadLog reports whether the cluster confirms that the caller has that right.
func (c *Cluster) MayReadLog(ctx context.Context, namespace, pod string) bool {
	review := &authorization.SelfSubjectAccessReview{
		Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: LogAccess(namespace, pod)},
	}
	review, err := c.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, meta.CreateOptions{})
	logs.Dropped(ctx, "asking whether the caller may read a log", err)
	return err == nil && review.Status.Allowed
}
