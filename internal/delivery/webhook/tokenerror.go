package webhook

import (
	"fmt"
	"net/http"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const (
	tokenCallFailed = "OAuth2: calling token_url: "
	checkTokenURL   = `check that "token_url" is the provider's token endpoint`
	checkClient     = `the client was refused; check "client_id" and "client_secret"`
)

// tokenError says why there is no token, in words that are safe to log.
type tokenError struct {
	words string
	// temporary marks a failure that may pass by itself.
	temporary bool
	// err is why there was no reply.
	err error
	// reply has an excerpt only if its status is no 2xx, since such a one may hold a token.
	reply httpwire.Reply
	// code is one of tokenCodes, or empty.
	code string
}

func (e *tokenError) Error() string { return e.words }
func (e *tokenError) Unwrap() error { return e.err }

// tokenCodes explains the errors of RFC 6749, RFC 8707 and common providers. Any other is the server's text, and is not repeated.
var tokenCodes = map[string]string{
	"invalid_client":         checkClient,
	"invalid_grant":          checkClient,
	"invalid_request":        `the provider misses or refuses a parameter; check "scopes" and "audience"`,
	"invalid_scope":          `the client may not have these scopes; check "scopes"`,
	"invalid_target":         `the provider does not know the audience; check "audience"`,
	"access_denied":          `the provider denies the client; check "client_id", "client_secret" and "audience"`,
	"unauthorized_client":    `the client may not use this grant; allow it client credentials at the provider, and check "client_secret"`,
	"unsupported_grant_type": "the provider does not offer the client credentials grant; turn it on there",
}

func (s *tokenSource) tokenRefused(reply httpwire.Reply, code string) *tokenError {
	status, advice := reply.StatusCode, tokenCodes[code]
	e := &tokenError{reply: reply, temporary: temporaryStatus(status)}
	named := ""
	switch {
	case advice != "":
		e.code, named = code, " ("+code+")"
	case s.wantsTLS(reply):
		advice = useHTTPS
	case status/100 == 3:
		advice = `redirects are not followed; set "token_url" to the final URL`
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		advice = checkClient
	case status == http.StatusTooManyRequests:
		advice = "the provider limits requests for tokens; have it allow more, or grant tokens that last longer"
	case status/100 == 5:
		advice = "the provider is failing; see its logs or its status page"
	case status == http.StatusBadRequest, status/100 == 2:
		advice = `the provider refused the request; check "client_id", "client_secret", "scopes" and "audience"`
	default:
		advice = checkTokenURL
	}
	e.words = fmt.Sprintf("OAuth2: token_url answered HTTP %d%s: %s", status, named, advice)
	return e
}

// mayBeStyle reports whether the server may only have missed the client's secret where it looks for it.
func (e *tokenError) mayBeStyle() bool {
	switch e.reply.StatusCode {
	case http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity:
		return e.code != "invalid_scope" && e.code != "invalid_target" && e.code != "unsupported_grant_type"
	}
	return false
}

func tokenTimeout(err error) *tokenError {
	return &tokenError{
		words: `OAuth2: timeout: token_url gave no token in time; check that it can be reached, or raise "timeout_ms"`, temporary: true, err: err,
	}
}
