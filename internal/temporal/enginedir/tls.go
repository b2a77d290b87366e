package enginedir

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/util/selfsigned"
)

// ServerName is the name in the engine's certificate.
const ServerName = "belay-engine"

// Certificate and Key are the files of the engine's one identity. Whoever can read the key may drive the engine, and
// nobody else.
func (d Dir) Certificate() string { return d.Path("tls", "engine.crt") }

// Key is the private key of Certificate.
func (d Dir) Key() string { return d.Path("tls", "engine.key") }

// TLS is the client's side of the engine's mutual TLS.
func (d Dir) TLS() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(d.Certificate(), d.Key())
	if err != nil {
		return nil, fmt.Errorf("reading the engine's certificate: %w; "+
			"`belay engine stop` and the next command make a new one", err)
	}
	authority := x509.NewCertPool()
	authority.AddCert(pair.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{pair},
		RootCAs:      authority,
		ServerName:   ServerName,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// EnsureTLS makes the identity, unless there is a usable one.
func (d Dir) EnsureTLS() (*tls.Config, error) {
	if config, err := d.TLS(); err == nil {
		return config, nil
	}
	certificate, key, err := selfsigned.New(ServerName)
	if err != nil {
		return nil, err
	}
	if err := d.Write(filepath.Join("tls", "engine.crt"), certificate); err != nil {
		return nil, err
	}
	if err := d.Write(filepath.Join("tls", "engine.key"), key); err != nil {
		return nil, err
	}
	return d.TLS()
}
