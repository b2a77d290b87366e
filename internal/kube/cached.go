package kube

import (
	"context"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type fromCacheKey struct{}

// FromCache lets the API server answer lists of Secrets from its own cache, which may be a moment behind. That spares
// etcd a scan of all Secrets. It is for what is only shown, or is read again before anything is done.
func FromCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, fromCacheKey{}, true)
}

// Listing has the options for a list by that selector.
func Listing(ctx context.Context, selector string) meta.ListOptions {
	options := meta.ListOptions{LabelSelector: selector}
	if ctx.Value(fromCacheKey{}) != nil {
		options.ResourceVersion = "0"
	}
	return options
}
