package manage

import (
	"net/url"
	"strings"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const neverChanges = "never changes: create another subscription, and delete this one"

// requireSameKind refuses a change to what a subscription is for good.
func (s stored) requireSameKind(wanted *state.Subscription) error {
	if wanted.Feed != s.feed() {
		return table.Invalid("/feed", neverChanges)
	}
	return s.requireMethod(wanted.DeliveryMethod)
}

// requireMethod is best asked before a draft is made, which would fault the fields that are kept from the other method.
func (s stored) requireMethod(wanted string) error {
	neverCreated := s.Answered() && s.Status.Tracking.Start == nil && s.Status.Status.Status == state.Rejected
	if wanted != s.method() && !neverCreated {
		return table.Invalid("/"+fieldMethod, neverChanges)
	}
	return nil
}

// requireCredentials keeps someone who may patch a subscription, but cannot read its credentials, from
// having them presented to a host of their own.
func (s stored) requireCredentials(patch fields, wanted *state.Subscription) error {
	// These come from the fields, since the stored record may be malformed.
	before := s.fields()
	moved := Origin(before.text("delivery_url")) != Origin(wanted.DeliveryURL) ||
		wanted.OAuth2 != nil && Origin(before.object(fieldOAuth2).text("token_url")) != Origin(wanted.OAuth2.TokenURL)
	const fix = "must be given again, since the patch moves a URL to another host: give it, or remove "
	switch {
	case moved && wanted.OAuth2 != nil && !patch.object(fieldOAuth2).has("client_secret"):
		return table.Invalid("/oauth2/client_secret", fix+`"oauth2" with null`)
	case moved && wanted.TLS != nil && wanted.TLS.Key != "" && !patch.object(fieldTLS).has("key"):
		return table.Invalid("/tls/key", fix+`"tls" with null`)
	}
	return nil
}

// Origin is the scheme, host and port, or "" for what is no URL. It leaves out the path and query, which may hold a credential.
func Origin(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}
