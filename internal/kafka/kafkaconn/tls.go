package kafkaconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// TLS holds the --kafka-tls flags. Setting any of them turns TLS on.
type TLS struct {
	Enabled                   bool
	CAFile, CertFile, KeyFile string
	ServerName                string
}

// Validate refuses flags that do not fit together. It reads no file.
func (t TLS) Validate() error {
	if t.KeyFile != "" && t.CertFile == "" {
		return errors.New("--kafka-tls-key needs --kafka-tls-cert")
	}
	return nil
}

// Config reads the files and returns the TLS settings, or nil if TLS is off.
func (t TLS) Config() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := userfile.ReadText(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--kafka-tls-ca: %s holds no certificate: it must be PEM, starting with -----BEGIN CERTIFICATE-----", t.CAFile)
		}
	}
	if t.CertFile != "" {
		if _, err := t.clientCertificate(); err != nil {
			return nil, err
		}
		// Read for each connection, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.clientCertificate() }
	}
	return config, nil
}

func (t TLS) clientCertificate() (*tls.Certificate, error) {
	chain, err := userfile.ReadText(t.CertFile)
	if err != nil {
		return nil, fmt.Errorf("--kafka-tls-cert: %w", err)
	}
	key := chain
	if t.KeyFile != "" {
		if key, err = userfile.ReadText(t.KeyFile); err != nil {
			return nil, fmt.Errorf("--kafka-tls-key: %w", err)
		}
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--kafka-tls-cert and --kafka-tls-key must be a PEM certificate and its unencrypted key: %w", err)
	}
	return &certificate, nil
}
