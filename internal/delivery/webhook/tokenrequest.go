package webhook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const maxTokenBytes = 16 << 10

// fetch asks for a token. Servers take the client's secret in the header or in the form, and do not say which,
// so one that refuses the client is asked once more in the other way.
func (s *tokenSource) fetch(ctx context.Context, deadline time.Time) (*token, error) {
	if s.unusable != nil {
		return nil, &tokenError{words: tokenCallFailed + s.describe(s.unusable)}
	}
	fetched, failure := s.ask(ctx, deadline, s.style)
	if failure == nil {
		return fetched, nil
	}
	if !failure.mayBeStyle() {
		return nil, failure
	}
	other := oauth2.AuthStyleInParams
	if s.style == other {
		other = oauth2.AuthStyleInHeader
	}
	fetched, second := s.ask(ctx, deadline, other)
	switch {
	case second == nil:
		s.style = other
		return fetched, nil
	case second.mayBeStyle() && failure.code == "invalid_client":
		return nil, failure
	}
	return nil, second
}

func (s *tokenSource) ask(ctx context.Context, deadline time.Time, style oauth2.AuthStyle) (*token, *tokenError) {
	config := clientcredentials.Config{
		TokenURL: s.settings.TokenURL, ClientID: s.settings.ClientID, ClientSecret: s.settings.ClientSecret,
		Scopes: s.settings.Scopes, AuthStyle: style,
	}
	if s.settings.Audience != "" {
		config.EndpointParams = url.Values{"audience": {s.settings.Audience}}
	}
	call := &tokenCall{source: s, deadline: deadline}
	granted, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport: call, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, s.tokenRefused(call.reply, refusal.ErrorCode)
	}
	switch {
	case call.err != nil && !time.Now().Before(deadline):
		return nil, tokenTimeout(call.err)
	case call.err != nil:
		return nil, &tokenError{words: tokenCallFailed + s.describe(call.err), temporary: temporaryError(call.err), err: call.err}
	case err != nil: // its words may quote the reply
		return nil, &tokenError{words: `OAuth2: the reply of token_url is not JSON of up to 64 KiB with an "access_token"; ` + checkTokenURL}
	case len(granted.AccessToken) > maxTokenBytes || strings.ContainsFunc(granted.AccessToken, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, &tokenError{words: "OAuth2: the token does not fit in a header; have the server grant one of up to 16 KiB of printable ASCII"}
	}
	t := &token{value: granted.AccessToken}
	if !granted.Expiry.IsZero() {
		t.replaceAt = granted.Expiry.Add(-min(tokenMargin, time.Until(granted.Expiry)/4))
	}
	return t, nil
}

// tokenCall carries one request of the OAuth library over our own connections, and so past the guard,
// through the proxy and within the limits on files and on a reply's size.
type tokenCall struct {
	source   *tokenSource
	deadline time.Time

	reply httpwire.Reply
	err   error
}

func (c *tokenCall) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	var request, body []byte
	if request, c.err = c.encode(r); c.err == nil {
		c.reply, body, c.err = c.source.client.fetch(r.Context(), c.source.origin, c.deadline, request)
	}
	if c.err != nil {
		return nil, c.err
	}
	// The library would read JSON that is labelled text/plain as a form.
	mediaType := "application/x-www-form-urlencoded"
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); bytes.HasPrefix(body, openObject) {
		mediaType = typeJSON
	}
	return &http.Response{
		StatusCode: c.reply.StatusCode, Header: http.Header{"Content-Type": {mediaType}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

func (c *tokenCall) encode(r *http.Request) ([]byte, error) {
	form, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	head, err := c.source.client.wire.AppendStart(nil, r.Method, c.source.origin, c.source.url)
	if err != nil {
		return nil, err
	}
	head = append(head, "User-Agent: eep-stream\r\nAccept: application/json\r\n"...)
	for name := range r.Header {
		if head, err = httpwire.AppendField(head, name, r.Header.Get(name)); err != nil {
			return nil, err
		}
	}
	head = appendField(head, "Content-Length: ", strconv.Itoa(len(form)))
	return append(append(head, "\r\n"...), form...), nil
}
