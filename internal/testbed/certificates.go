package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const clientName = "eep-stream-client"

// Certificates is a private CA with one certificate for a server on 127.0.0.1 and one for a client.
type Certificates struct {
	CAFile, ClientCertFile, ClientKeyFile string
	// These are the texts of those files.
	CA, ClientCert, ClientKey string

	serverBundle string // the key and then the certificate, as Kafka reads them
	server       tls.Certificate
	pool         *x509.CertPool
}

// NewCertificates makes them and writes their PEM files to dir.
func NewCertificates(dir string) (*Certificates, error) {
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "eep-stream test CA"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	server, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "eep-stream-server"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, ca)
	if err != nil {
		return nil, err
	}
	client, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: clientName}}, ca)
	if err != nil {
		return nil, err
	}

	c := &Certificates{
		CAFile:         filepath.Join(dir, "ca.pem"),
		ClientCertFile: filepath.Join(dir, "client.pem"),
		ClientKeyFile:  filepath.Join(dir, "client.key"),
		CA:             string(ca.certPEM),
		ClientCert:     string(client.certPEM),
		ClientKey:      string(client.keyPEM),
		serverBundle:   filepath.Join(dir, "server.pem"),
		server:         tls.Certificate{Certificate: [][]byte{server.cert.Raw}, PrivateKey: server.key},
		pool:           x509.NewCertPool(),
	}
	c.pool.AddCert(ca.cert)
	if err := errors.Join(
		os.WriteFile(c.CAFile, ca.certPEM, 0o600),
		os.WriteFile(c.ClientCertFile, client.certPEM, 0o600),
		os.WriteFile(c.ClientKeyFile, client.keyPEM, 0o600),
		os.WriteFile(c.serverBundle, slices.Concat(server.keyPEM, server.certPEM), 0o600),
	); err != nil {
		return nil, fmt.Errorf("writing certificates: %w", err)
	}
	return c, nil
}

// ServerTLS presents the server's certificate and checks clients' against the CA.
func (c *Certificates) ServerTLS(clientAuth tls.ClientAuthType) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.server}, ClientCAs: c.pool, ClientAuth: clientAuth}
}

// ClientTLS trusts the CA and presents the client's certificate.
func (c *Certificates) ClientTLS() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(c.ClientCertFile, c.ClientKeyFile)
	if err != nil {
		return nil, fmt.Errorf("loading the client certificate: %w", err)
	}
	return &tls.Config{RootCAs: c.pool, Certificates: []tls.Certificate{pair}}, nil
}

type keyPair struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue signs the template with the CA's key, or with its own when ca is nil.
func issue(template *x509.Certificate, ca *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	if ca == nil {
		ca = &keyPair{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return nil, fmt.Errorf("signing %s: %w", template.Subject, err)
	}
	cert, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, fmt.Errorf("reading back %s: %w", template.Subject, err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the key of %s: %w", template.Subject, err)
	}
	return &keyPair{
		cert: cert, key: key,
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, nil
}
