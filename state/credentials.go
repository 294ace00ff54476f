package state

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"unicode"
)

// OAuth2 has a subscription's requests carry a token from the client credentials grant.
type OAuth2 struct {
	TokenURL     string   `json:"token_url"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	Audience     string   `json:"audience,omitempty"`
}

// TLS holds PEM text: the authorities to trust in place of the system's, and a client certificate with its key.
type TLS struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// These fields hold credentials, so no problem repeats their values.

// maxKeyBytes fits an RSA key of 4,096 bits. A longer one would make every handshake costly for all subscribers.
const maxKeyBytes = 2500

var (
	oauth2Fields = []string{"token_url", "client_id", "client_secret", "scopes", "audience"}
	tlsFields    = []string{"ca", "cert", "key"}
)

func parseOAuth2(v jsonValue) (*OAuth2, *Problem) {
	var o OAuth2
	problem := v.fields(oauth2Fields, func(name string, v jsonValue) (problem *Problem) {
		if v.isNull() {
			return nil
		}
		switch name {
		case "token_url":
			o.TokenURL, problem = parseURL(v, `give them as "client_id" and "client_secret"`)
		case "client_id":
			o.ClientID, problem = v.nonEmptyText()
		case "client_secret":
			o.ClientSecret, problem = v.nonEmptyText()
		case "scopes":
			o.Scopes, problem = list(v, parseOAuthScope)
		case "audience":
			o.Audience, problem = v.nonEmptyText()
		}
		return problem
	})
	switch {
	case problem != nil:
		return nil, problem
	case o.TokenURL == "":
		return nil, invalid("/token_url", "is required: give the https:// URL that grants tokens")
	case o.ClientID == "":
		return nil, invalid("/client_id", "is required: give the id of the OAuth client")
	case o.ClientSecret == "":
		return nil, invalid("/client_secret", "is required: give the secret of the OAuth client")
	}
	return &o, nil
}

func parseOAuthScope(v jsonValue) (string, *Problem) {
	scope, problem := v.text()
	if problem == nil && (scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })) {
		return "", invalid("", `must be one scope, without spaces: list several as ["read", "write"]`)
	}
	return scope, problem
}

func parseTLS(v jsonValue) (*TLS, *Problem) {
	var t TLS
	problem := v.fields(tlsFields, func(name string, v jsonValue) (problem *Problem) {
		if v.isNull() {
			return nil
		}
		switch name {
		case "ca":
			t.CA, problem = parseCertificates(v)
		case "cert":
			t.Cert, problem = parseCertificates(v)
		case "key":
			t.Key, problem = parseKey(v)
		}
		return problem
	})
	switch {
	case problem != nil:
		return nil, problem
	case t == TLS{}:
		return nil, invalid("", `is empty: give "ca", or "cert" with "key", or leave the field out`)
	case t.Cert == "" && t.Key != "":
		return nil, invalid("/cert", `is required with "key": give the client certificate`)
	case t.Cert != "" && t.Key == "":
		return nil, invalid("/key", `is required with "cert": give the certificate's private key`)
	case t.Cert != "":
		if _, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key)); err != nil {
			return nil, invalid("/key", `is not the private key of the first certificate in "cert", or is damaged`)
		}
	}
	return &t, nil
}

// pemBlocks also returns the text without a byte order mark, which would hide the first block.
func pemBlocks(v jsonValue, label string) (string, []*pem.Block, *Problem) {
	text, problem := v.text()
	if problem != nil {
		return "", nil, problem
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 || len(blocks) < strings.Count(text, "-----BEGIN ") {
		return "", nil, invalid("", "must be whole PEM text, from -----BEGIN %s----- on and with its line breaks, not a file's name", label)
	}
	return text, blocks, nil
}

func parseCertificates(v jsonValue) (string, *Problem) {
	text, blocks, problem := pemBlocks(v, "CERTIFICATE")
	for i, block := range blocks {
		// Certificates are shown to the owner's keys, so a private key must not be among them.
		if block.Type != "CERTIFICATE" {
			return "", invalid("", `block %d is no certificate: a private key belongs in "key"`, i+1)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", invalid("", "certificate %d is damaged: export it again", i+1)
		}
	}
	return text, problem
}

func parseKey(v jsonValue) (string, *Problem) {
	text, blocks, problem := pemBlocks(v, "PRIVATE KEY")
	for _, block := range blocks {
		switch {
		case strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["Proc-Type"] != "":
			return "", invalid("", "is encrypted: take its passphrase off with `openssl pkey`")
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && len(block.Bytes) > maxKeyBytes:
			return "", invalid("", "is too long: use an elliptic curve, or RSA of at most 4,096 bits")
		}
	}
	return text, problem
}
