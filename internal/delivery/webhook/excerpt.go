package webhook

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/signature"
	"github.com/eep-stream/eep-stream/internal/text/redact"
)

const (
	maxExcerpt = 1 << 10
	// Shorter parts of a header or a URL, found alone, are words such as "Bearer" and "api", which explain the reply.
	minSecretPart, minQueryValue = 8, 4
	// maxSecretParts bounds the work for a value of very many parts. The whole of it is still taken out.
	maxSecretParts = 8
)

// excerpt returns the start of a failed reply without the subscription's secrets. sent is the request's token, or nil.
func (d *destination) excerpt(from target, reply httpwire.Reply, sent *token) string {
	if reply.Excerpt == "" {
		return ""
	}
	// A proxy's error page may repeat its credentials. To hide only those would tell an owner, who can
	// write the reply, which guesses at them are right.
	if d.client.wire.SendsProxyCredentials(from.origin) {
		return redact.Mark
	}
	return redact.Excerpt(reply.Excerpt, reply.Partial, maxExcerpt, d.secrets(sent))
}

func (d *destination) secrets(sent *token) []string {
	e := d.endpoint
	var secrets []string
	for _, secret := range []string{e.Secret, e.PreviousSecret} {
		key, _ := signature.Decode(secret)
		secrets = append(secrets, secret, strings.TrimPrefix(secret, signature.Prefix), string(key))
	}
	for _, value := range e.Headers {
		secrets = appendHeaderSecrets(secrets, strings.TrimSpace(value))
	}
	secrets = appendURLSecrets(secrets, d.url)
	for _, t := range []*token{sent, d.tokens.latest()} {
		if t != nil {
			secrets = appendParts(append(secrets, t.value), t.value, ".", minSecretPart)
		}
	}
	if o := e.OAuth2; o != nil {
		basic := url.QueryEscape(o.ClientID) + ":" + url.QueryEscape(o.ClientSecret)
		secrets = appendURLSecrets(append(secrets, o.ClientSecret, base64.StdEncoding.EncodeToString([]byte(basic))), d.tokens.url)
	}
	if e.TLS != nil {
		// With its line breaks gone, the key is found in PEM of any width.
		_, body, _ := strings.Cut(e.TLS.Key, "PRIVATE KEY-----")
		body, _, _ = strings.Cut(body, "-----")
		secrets = append(secrets, strings.Join(strings.Fields(body), ""))
	}
	return secrets
}

// appendHeaderSecrets adds the value, and what a server that has parsed it may repeat.
func appendHeaderSecrets(secrets []string, value string) []string {
	secrets = appendParts(append(secrets, value), value, ` ,;="`, minSecretPart)
	scheme, rest, _ := strings.Cut(value, " ")
	switch rest = strings.TrimSpace(rest); strings.ToLower(scheme) {
	case "bearer", "token":
		secrets = append(secrets, rest)
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(rest)
		user, password, _ := strings.Cut(string(pair), ":")
		secrets = append(secrets, rest, string(pair), user, password)
	}
	return secrets
}

// appendURLSecrets adds the path and the query, since either may hold a key.
func appendURLSecrets(secrets []string, u *url.URL) []string {
	if u == nil {
		return secrets
	}
	secrets = appendParts(append(secrets, strings.Trim(u.Path, "/"), u.RawQuery), u.Path, "/", minSecretPart)
	for _, pair := range appendParts(nil, u.RawQuery, "&", minQueryValue) {
		if value := pair[strings.IndexByte(pair, '=')+1:]; len(value) >= minQueryValue {
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, decoded)
		}
	}
	return secrets
}

func appendParts(secrets []string, text, separators string, shortest int) []string {
	limit := len(secrets) + maxSecretParts
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if len(secrets) == limit {
			break
		}
		if len(part) >= shortest {
			secrets = append(secrets, part)
		}
	}
	return secrets
}
