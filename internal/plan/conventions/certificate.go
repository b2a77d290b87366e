package conventions

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
)

// mostAuthorities is how many of a certificate's issues are trusted, since its server may still have an earlier one.
const mostAuthorities = 3

var certificateRequests = schema.GroupVersionResource{
	Group: "cert-manager.io", Version: "v1", Resource: "certificaterequests",
}

// certificate is a server's Certificate in cert-manager.
type certificate struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// caBundle reads the certificate's requests, as Cartographer does. Unlike its Secret, those have no private key.
// It is empty for a public issuer, which names no authority.
func (c certificate) caBundle(ctx context.Context, cluster *kube.Cluster) (string, error) {
	requests, err := cluster.Dynamic.Resource(certificateRequests).Namespace(c.Namespace).List(ctx, meta.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the authority of its Certificate %s/%s: %w", c.Namespace, c.Name, err)
	}
	slices.SortFunc(requests.Items, func(a, b unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	var authorities []string
	for _, request := range requests.Items {
		isIssued := manifest.HasCondition(&request, "Ready")
		if isIssued && manifest.Annotation(&request, "cert-manager.io/certificate-name") == c.Name {
			authority, _ := base64.StdEncoding.DecodeString(manifest.String(request.Object, "status", "ca"))
			authorities = append(authorities, string(authority)) // the pool judges it
		}
	}
	if len(authorities) == 0 {
		return "", fmt.Errorf("its Certificate %s/%s has no CertificateRequest that is ready", c.Namespace, c.Name)
	}
	return strings.TrimSpace(strings.Join(authorities[:min(len(authorities), mostAuthorities)], "\n")), nil
}
