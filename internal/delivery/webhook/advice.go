package webhook

import (
	"net/http"
	"strings"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const (
	useHTTPS     = "the port speaks TLS, not plain HTTP; use https:// in the URL"
	orSkipIntent = `or set "verify_intent": false`
	seeExcerpt   = "see response_excerpt in the delivery log"
)

// deliveryAdvice gives the likely cause and the fix of a status that is no 2xx. It is stored in checkpoints and
// statuses, so it is short and holds nothing of the reply.
func (d *destination) deliveryAdvice(reply httpwire.Reply) string {
	if d.wantsTLS(reply) {
		return useHTTPS
	}
	e := d.endpoint
	switch reply.StatusCode {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		if e.Batched {
			return "the endpoint refused the batch's content; " + seeExcerpt + `, and isolate a bad event with "split_on"`
		}
		return "the endpoint refused the event's content; " + seeExcerpt + `, and fix the endpoint or "delivery_format"`
	case http.StatusUnauthorized:
		if e.OAuth2 != nil {
			return `the endpoint refused a new token too; check "scopes" and "audience" in "oauth2", and "delivery_secret"`
		}
		return `the endpoint refused the signature or wants credentials; check "delivery_secret", and "headers" or "oauth2"`
	case http.StatusForbidden:
		if e.OAuth2 != nil {
			return `the endpoint denies access; check the "scopes" in "oauth2", "delivery_secret", and any firewall before it`
		}
		return `the endpoint denies access; check "delivery_secret", "headers", and any firewall or CSRF check before it`
	case http.StatusMethodNotAllowed:
		return `the URL takes no POST; add that route, or correct "delivery_url"`
	case http.StatusRequestTimeout:
		return `the endpoint gave up waiting for the request; raise its read timeout, or lower "max_batch_bytes"`
	case http.StatusGone:
		return `the endpoint asks for no more requests; fix it or change "delivery_url", then resume the subscription`
	case http.StatusRequestEntityTooLarge:
		if e.Batched {
			return `the batch is too large for the endpoint; lower "max_batch_bytes", or add 413 to "split_on"`
		}
		return "the event is too large for the endpoint; raise its limit on a request's body"
	case http.StatusUnsupportedMediaType:
		if e.Batched {
			return "the endpoint does not take " + typeBatch + `; have it accept that, or set "max_batch_size": 1`
		}
		return `the endpoint does not take this Content-Type; have it accept that, or change "delivery_format"`
	case http.StatusTooManyRequests:
		return `the endpoint limits its rate; set "max_requests_per_second" below its limit, or send larger batches`
	}
	if advice := commonAdvice(reply.StatusCode); advice != "" {
		return advice
	}
	return "the endpoint refused the request; " + seeExcerpt + ", and have it answer with a 2xx"
}

// challengeAdvice is deliveryAdvice for a status other than 200 in answer to the challenge.
func (d *destination) challengeAdvice(reply httpwire.Reply) string {
	if d.wantsTLS(reply) {
		return useHTTPS
	}
	const answerIt = "answer it with 200 and the value of hub.challenge, " + orSkipIntent
	switch reply.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		if d.endpoint.OAuth2 != nil {
			return `the endpoint refused the GET, which has a token but no signature; check "scopes" and "audience" in "oauth2", ` + orSkipIntent
		}
		return `the endpoint refused the GET, which has no signature; let it through, give "headers", "oauth2" or "tls", ` + orSkipIntent
	case http.StatusNotFound, http.StatusGone:
		return `the URL has no route for a GET; correct "delivery_url", ` + answerIt
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return "the URL takes no GET; " + answerIt
	case http.StatusTooManyRequests:
		return "the endpoint limits its rate; have it let the GET through"
	}
	if advice := commonAdvice(reply.StatusCode); advice != "" {
		return advice
	}
	return "the endpoint does not know the challenge's GET; " + answerIt
}

// commonAdvice is for the statuses that mean the same for any request, and is otherwise empty.
func commonAdvice(status int) string {
	switch {
	case status/100 == 3:
		return `redirects are not followed; set "delivery_url" to the final URL, and check for a trailing slash or a sign-in page`
	case status == http.StatusNotFound:
		return `the server has no such route; correct the path in "delivery_url", or deploy the route`
	case status == http.StatusProxyAuthRequired:
		return "a proxy wants credentials; unless it is your own, " + askOperator + "give them in --proxy"
	case status == http.StatusRequestHeaderFieldsTooLarge:
		return `the headers are too large for the endpoint; raise its limit, or shorten "headers"`
	case status == http.StatusBadGateway:
		return "a gateway cannot reach the service behind it; check that the service is running"
	case status == http.StatusServiceUnavailable:
		return "the endpoint is down or overloaded; bring it back, or give it more capacity"
	case status == http.StatusGatewayTimeout:
		return "a gateway gave up waiting for the service behind it; have that answer sooner, or raise the gateway's timeout"
	case status/100 == 5:
		return "the endpoint failed while handling the request; see its logs"
	}
	return ""
}

// wantsTLS knows the 400 with which Go, nginx and Apache answer plain HTTP on a port for TLS.
func (t target) wantsTLS(reply httpwire.Reply) bool {
	if !t.plain() || reply.StatusCode != http.StatusBadRequest {
		return false
	}
	return strings.Contains(reply.Excerpt, "HTTP request to an HTTPS server") ||
		strings.Contains(reply.Excerpt, "plain HTTP request was sent to HTTPS port") ||
		strings.Contains(reply.Excerpt, "speaking plain HTTP to an SSL-enabled server")
}
