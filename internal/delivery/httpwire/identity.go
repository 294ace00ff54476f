package httpwire

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"sync/atomic"
)

// ErrUnusableIdentity stands in for the errors of crypto/tls, which may quote the text.
var ErrUnusableIdentity = errors.New("the certificates or the key cannot be read")

var identities atomic.Uint64

// Identity is whom a connection trusts and what it proves. No two share a connection or a TLS session,
// even if they were made from the same text.
type Identity struct {
	serial      uint64
	authorities []*x509.Certificate
	// roots holds the authorities if they are trusted alone.
	roots       *x509.CertPool
	certificate *tls.Certificate
}

// NewIdentity takes PEM text. ca, unless it is empty, replaces the usual authorities. cert and key may both be empty.
func NewIdentity(ca, cert, key string) (*Identity, error) {
	id := &Identity{serial: identities.Add(1)}
	if ca != "" {
		id.roots = x509.NewCertPool()
	}
	for block, rest := pem.Decode([]byte(ca)); block != nil; block, rest = pem.Decode(rest) {
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, ErrUnusableIdentity
		}
		id.authorities = append(id.authorities, authority)
		id.roots.AddCert(authority)
	}
	if cert != "" {
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return nil, ErrUnusableIdentity
		}
		id.certificate = &pair
	}
	return id, nil
}

// Widened returns another identity, which trusts the usual authorities too.
func (id *Identity) Widened() *Identity {
	if id == nil {
		return nil
	}
	return &Identity{serial: identities.Add(1), authorities: id.authorities, certificate: id.certificate}
}

func (id *Identity) HasAuthorities() bool { return len(id.authorities) > 0 }
func (id *Identity) HasCertificate() bool { return id.certificate != nil }

// As returns the server as id reaches it.
func (o Origin) As(id *Identity) Origin {
	if o.secure {
		o.identity = id
	}
	return o
}

// configure sets whom to trust, and returns the certificate to give if asked, which may be empty.
func (id *Identity) configure(config *tls.Config) *tls.Certificate {
	switch {
	case id == nil:
	case id.roots != nil:
		config.RootCAs = id.roots
	case id.HasAuthorities():
		// Made for each handshake, since a copy of the system's pool is too large to keep for each subscription.
		config.RootCAs = copyOfRoots(config)
		for _, authority := range id.authorities {
			config.RootCAs.AddCert(authority)
		}
	}
	if id == nil || id.certificate == nil {
		return &tls.Certificate{}
	}
	return id.certificate
}

func copyOfRoots(config *tls.Config) *x509.CertPool {
	if config.RootCAs != nil {
		return config.RootCAs.Clone()
	}
	if system, err := x509.SystemCertPool(); err == nil {
		return system
	}
	return x509.NewCertPool()
}
