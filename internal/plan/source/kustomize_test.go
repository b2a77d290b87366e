package source

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichAddressesAreGit(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.test/org/repo.git":           true,
		"https://example.test/org/repo//deploy":       true,
		"https://example.test/org/repo/deploy?ref=v1": true,
		"git@example.test:org/repo":                   true,
		"ssh://git@example.test/org/repo":             true,
		"file:///srv/repo":                            true,
		"github.com/org/repo/deploy":                  true,
		"https://example.test/charts/shop-1.0.0.tgz":  false,
		"https://example.test//shop.tgz":              false,
		"https://example.test/all.yaml?ref=main":      false,
		"https://example.test/charts/shop":            false,
		"https://org.gitlab.test/charts/shop":         false,
		"oci://example.test/shop@sha256:abc":          false,
		"repo/shop@sha256:abc":                        false,
	} {
		require.Equal(t, want, isGit(address), address)
	}
}
