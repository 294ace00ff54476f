package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const (
	giveCertificate  = `give "cert" and "key" in "tls"`
	checkCertificate = `check that "cert" in "tls" has not expired, holds its whole chain, and is from an authority that the server trusts`
	offerCurrentTLS  = "the server must offer TLS 1.2 or later for this host name, with a current cipher suite"
)

// describeTLS returns nothing for an error that is not of TLS.
func (t target) describeTLS(err error) (cause, fix string) {
	if cause, fix := t.describeServerCertificate(err); cause != "" {
		return "TLS: " + cause, fix
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "TLS: the server does not speak it on this port", "correct the URL's port, or turn TLS on there"
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	_, inHandshake := errors.AsType[*httpwire.HandshakeError](err)
	_, asked := errors.AsType[*httpwire.AfterCertificateRequest](err)
	alert := "" // its words are from a fixed list
	if isNetwork && (op.Op == "remote error" || op.Op == "local error") {
		alert = " (" + strings.TrimPrefix(op.Err.Error(), "tls: ") + ")"
	}
	refused := isNetwork && op.Op == "remote error"
	switch {
	case asked && refused && t.ownCertificate:
		return "TLS: the server refused the client certificate" + alert, checkCertificate
	case asked && refused:
		return "TLS: the server requires a client certificate" + alert, giveCertificate
	case asked && wasClosed(err) && t.ownCertificate:
		return "TLS: the server took the client certificate and closed the connection", "see its logs, and " + checkCertificate
	case asked && wasClosed(err):
		return "TLS: the server asked for a client certificate and closed the connection", giveCertificate + ", or see its logs"
	case refused:
		return "TLS: the server refused the connection" + alert, offerCurrentTLS
	case inHandshake && wasClosed(err):
		return "TLS: the connection was closed during the handshake", offerCurrentTLS
	case alert == "" && inHandshake:
		return "TLS: the handshake failed", offerCurrentTLS
	case alert != "", strings.HasPrefix(err.Error(), "tls: "):
		return "TLS: the server broke the protocol" + alert, "check the server, and any proxy before it"
	}
	return "", ""
}

func (t target) describeServerCertificate(err error) (cause, fix string) {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the certificate is for another host", "use a name that it lists in the URL, or have one issued for this name"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		if t.ownCA {
			return `the certificate is signed by an unknown authority, not by "ca" in "tls"`, "correct that, or have the server send its whole chain"
		}
		return "the certificate is signed by an unknown authority", `give that authority as "ca" in "tls", or have the server send its whole chain`
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the certificate has expired or is not yet valid", "renew the server's certificate, or the one in its chain that has"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the certificate is not valid", "have one issued for server authentication, with a current signature algorithm"
	}
	return "", ""
}
