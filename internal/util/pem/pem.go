// Package pem reads the certificates that people give for a server.
package pem

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strings"
)

// Authorities reads a caBundle, in base64 as Kubernetes has it or as plain PEM. It is nil for none.
func Authorities(caBundle string) (*x509.CertPool, error) {
	if caBundle == "" {
		return nil, nil
	}
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(caBundle), "")) // the pool judges it
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(caBundle)) && !pool.AppendCertsFromPEM(decoded) {
		return nil, errors.New("caBundle holds no certificate, as PEM or as PEM in base64")
	}
	return pool, nil
}
