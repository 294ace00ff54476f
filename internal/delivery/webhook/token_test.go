package webhook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

const clientSecret = "the client's/secret"

// provider is a token server and an endpoint on in-memory connections.
type provider struct {
	client *Client
	// grant answers the nth request for a token. By default that is "token-n", for an hour.
	grant func(w http.ResponseWriter, r *http.Request, n int)

	mu    sync.Mutex
	asked int
	// carried lists the tokens that the endpoint was given, and refused those that it answers with a 401.
	carried, refused []string
}

func grantForAnHour(w http.ResponseWriter, _ *http.Request, n int) {
	fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":3600}`, n)
}

func newProvider(t *testing.T) *provider {
	p := &provider{client: testClient(t), grant: grantForAnHour}
	p.client.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			r, err := http.ReadRequest(bufio.NewReader(far))
			if err != nil {
				return
			}
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			w := httptest.NewRecorder()
			p.serve(w, r.WithContext(t.Context()))
			_ = w.Result().Write(far)
		}()
		return near, nil
	}
	return p
}

func (p *provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	if r.Host == "provider.invalid" {
		p.asked++
		n := p.asked
		p.mu.Unlock()
		p.grant(w, r, n)
		return
	}
	defer p.mu.Unlock()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if p.carried = append(p.carried, token); slices.Contains(p.refused, token) {
		http.Error(w, "not with "+token, http.StatusUnauthorized)
	} else {
		fmt.Fprint(w, theChallenge(r))
	}
}

func oauthEndpoint(id string) *outbound.Endpoint {
	return &outbound.Endpoint{
		SubscriptionID: id, URL: "http://subscriber.invalid", Secret: testSecret,
		OAuth2: &state.OAuth2{TokenURL: "http://provider.invalid/token", ClientID: "client", ClientSecret: clientSecret},
	}
}

// attempt sends an event as the sender does: again while the result is void.
func attempt(ctx context.Context, client *Client, e *outbound.Endpoint, eventID int) outbound.Result {
	b := batchOf(e, eepEnvelope)
	b.Events[0].ID = fmt.Append(nil, eventID)
	for {
		if result := client.Send(ctx, b, nil); !result.Stale {
			return result
		}
	}
}

func (p *provider) deliverAtOnce(t *testing.T, e *outbound.Endpoint, events int) {
	var sending sync.WaitGroup
	for i := range events {
		sending.Go(func() {
			if result := attempt(t.Context(), p.client, e, i); !result.Delivered() {
				t.Errorf("got %+v", result)
			}
		})
	}
	sending.Wait()
}

func (p *provider) wantCarried(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(p.carried, " "); got != want {
		t.Errorf("the requests carried %q, want %q", got, want)
	}
}

func TestTokenIsFetchedOnceForAllWhoWaitAndOnceAfterA401(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, e := newProvider(t), oauthEndpoint("a")
		p.grant = func(w http.ResponseWriter, r *http.Request, n int) {
			time.Sleep(time.Second)
			grantForAnHour(w, r, n)
		}
		p.deliverAtOnce(t, e, 20)
		p.refused = []string{"token-1"}
		p.deliverAtOnce(t, e, 20)
		if p.asked != 2 {
			t.Errorf("%d tokens were fetched", p.asked)
		}
	})
}

func TestTokenIsKeptUntilNearItsEnd(t *testing.T) {
	for reply, keptFor := range map[string]time.Duration{
		`{"access_token":"token-%d","expires_in":3600}`: time.Hour - 30*time.Second,
		`{"access_token":"token-%d","expires_in":"8"}`:  6 * time.Second,
		`access_token=token-%d&expires_in=8`:            6 * time.Second,
		`{"access_token":"token-%d"}`:                   0,
	} {
		synctest.Test(t, func(t *testing.T) {
			p, e := newProvider(t), oauthEndpoint("a")
			p.grant = func(w http.ResponseWriter, _ *http.Request, n int) { fmt.Fprintf(w, reply, n) }
			waits, want := []time.Duration{0, keptFor - time.Second, time.Second}, "token-1 token-1 token-2"
			if keptFor == 0 {
				waits, want = []time.Duration{0, 1000 * time.Hour}, "token-1 token-1"
			}
			for _, wait := range waits {
				time.Sleep(wait)
				p.deliverAtOnce(t, e, 1)
			}
			p.wantCarried(t, want)
		})
	}
}

func TestRequestIsResentOnceAfterA401(t *testing.T) {
	p, e := newProvider(t), oauthEndpoint("a")
	p.refused = []string{"token-1", "token-2"}
	result := attempt(t.Context(), p.client, e, 1)
	if !strings.HasPrefix(result.Summary(), "HTTP 401: the endpoint refused a new token too") || result.Excerpt != "not with [redacted]\n" {
		t.Errorf("got %+v", result)
	}
	p.deliverAtOnce(t, e, 1)
	p.wantCarried(t, "token-1 token-2 token-2 token-3")
}

func TestTokenBelongsToOneSubscriptionAndItsCredentials(t *testing.T) {
	p := newProvider(t)
	updated, rotated, otherOwner := oauthEndpoint("a"), oauthEndpoint("a"), oauthEndpoint("a")
	updated.Timeout, rotated.OAuth2.ClientSecret, otherOwner.Owner = time.Hour, "another", "globex"
	endpoints := []*outbound.Endpoint{oauthEndpoint("a"), updated, oauthEndpoint("b"), rotated, otherOwner}
	for _, e := range endpoints {
		p.deliverAtOnce(t, e, 1)
	}
	runtime.KeepAlive(endpoints)
	p.wantCarried(t, "token-1 token-1 token-2 token-3 token-4")

	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		p.client.keyring.mu.Lock()
		left := len(p.client.keyring.byDigest)
		p.client.keyring.mu.Unlock()
		if left == 0 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("%d tokens outlive their subscriptions", left)
		}
	}
}

func TestChallengeCarriesTheTokenAndLeavesItToTheDeliveries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider(t)
		p.refused = []string{"token-1"}
		if err := p.client.VerifyIntent(t.Context(), oauthEndpoint("a"), "events", 0, func(cause string) { t.Error(cause) }); err != nil {
			t.Fatal(err)
		}
		runtime.GC()
		p.deliverAtOnce(t, oauthEndpoint("a"), 1)
		p.wantCarried(t, "token-1 token-2 token-2")
	})
}

func TestSecretGoesInTheFormIfTheHeaderIsRefused(t *testing.T) {
	p, e := newProvider(t), oauthEndpoint("a")
	e.OAuth2.Scopes, e.OAuth2.Audience, e.Headers = []string{"read", "write"}, "https://api", map[string]string{"X-Key": "the endpoint's"}
	p.refused = []string{"token-2"}
	p.grant = func(w http.ResponseWriter, r *http.Request, n int) {
		if r.PostFormValue("scope") != "read write" || r.PostFormValue("audience") != "https://api" || r.Header.Get("X-Key") != "" {
			t.Errorf("asked with %v and %v", r.PostForm, r.Header)
		}
		if r.PostFormValue("client_secret") != clientSecret || r.Header.Get("Authorization") != "" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusBadRequest)
			return
		}
		grantForAnHour(w, r, n)
	}
	p.deliverAtOnce(t, e, 1)
	p.wantCarried(t, "token-2 token-3")
}

func TestTokenFailuresAreExplainedWithoutSecrets(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		asks       int
		temporary  bool
	}{
		{401, `{"error":"invalid_client","error_description":"ECHO"}`, `HTTP 401 (invalid_client): the client was refused; check "client_id"`, 2, false},
		{400, `{"error":"invalid_scope"}`, `(invalid_scope): the client may not have these scopes`, 1, false},
		{400, `{"error":"ECHO"}`, `HTTP 400: the provider refused`, 2, false},
		{307, "", "redirects are not followed", 1, false},
		{404, "ECHO", `check that "token_url"`, 1, false},
		{429, "", "limits requests for tokens", 1, true},
		{503, "ECHO", "the provider is failing", 1, true},
		{200, "<html>ECHO", `with an "access_token"`, 1, false},
		{200, `{"token":"ECHO"}`, `with an "access_token"`, 1, false},
		{200, `{"access_token":"` + strings.Repeat("x", 1<<20) + `"}`, "up to 64 KiB", 1, false},
		{200, `{"access_token":"a\r\nX-Other: b"}`, "does not fit in a header", 1, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newProvider(t)
			p.grant = func(w http.ResponseWriter, r *http.Request, _ int) {
				w.Header().Set("Location", "http://subscriber.invalid/elsewhere")
				w.WriteHeader(c.status)
				_, encoded, _ := strings.Cut(r.Header.Get("Authorization"), " ")
				fmt.Fprint(w, strings.ReplaceAll(c.body, "ECHO", "<"+url.QueryEscape(clientSecret)+" "+encoded+">"))
			}
			result := attempt(t.Context(), p.client, oauthEndpoint("a"), 1)
			if !strings.HasPrefix(result.Err, "OAuth2: ") || !strings.Contains(result.Err, c.want) || strings.Contains(result.Err, "<") ||
				result.Void() || p.asked != c.asks || len(p.carried) > 0 {
				t.Errorf("%d: %+v after %d requests", c.status, result, p.asked)
			}
			if c.status == 200 && result.Excerpt != "" || strings.Contains(result.Excerpt, "secret") || strings.Contains(result.Excerpt, "Y2xpZW50") {
				t.Errorf("%d: the excerpt is %q", c.status, result.Excerpt)
			}
			retried := false
			err := p.client.VerifyIntent(t.Context(), oauthEndpoint("a"), "events", 0, func(cause string) { retried = cause == result.Err })
			if !strings.Contains(fmt.Sprint(err), result.Err) || retried != c.temporary {
				t.Errorf("%d: the challenge ends in %v, retried: %v", c.status, err, retried)
			}
		})
	}
}

func TestHangingTokenURLKeepsOnlyItsOwnRequestsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stuck := newProvider(t), oauthEndpoint("stuck")
		stuck.Timeout = 3 * time.Second
		p.grant = func(w http.ResponseWriter, r *http.Request, n int) {
			if n == 1 {
				<-r.Context().Done()
			}
			grantForAnHour(w, r, n)
		}
		var sending sync.WaitGroup
		defer sending.Wait()
		for i := range 5 {
			sending.Go(func() {
				if result := attempt(t.Context(), p.client, stuck, i); !strings.HasPrefix(result.Err, "OAuth2: timeout") || result.Duration != stuck.Timeout {
					t.Errorf("got %+v", result)
				}
			})
		}
		synctest.Wait()
		if result := attempt(t.Context(), p.client, oauthEndpoint("other"), 1); !result.Delivered() || result.Duration > 0 {
			t.Errorf("the other got %+v", result)
		}
	})
}

func TestAnotherRequestFetchesIfTheFirstIsCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, e := newProvider(t), oauthEndpoint("a")
		p.grant = func(w http.ResponseWriter, r *http.Request, n int) {
			if n == 1 {
				<-r.Context().Done()
			}
			grantForAnHour(w, r, n)
		}
		ctx, cut := context.WithTimeout(t.Context(), time.Second)
		defer cut()
		go attempt(ctx, p.client, e, 9)
		synctest.Wait()
		p.deliverAtOnce(t, e, 2)
		p.wantCarried(t, "token-2 token-2")
	})
}

func TestShortageWhileFetchingIsNoFailure(t *testing.T) {
	client := testClient(t)
	client.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: syscall.EMFILE}
	}
	if result := attempt(t.Context(), client, oauthEndpoint("a"), 1); !result.Shortage {
		t.Errorf("got %+v", result)
	}
}

func TestTokenURLPassesTheGuard(t *testing.T) {
	e := oauthEndpoint("a")
	e.URL = serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	e.OAuth2.TokenURL = e.URL
	direct := NewClient(guard.Policy{}, time.Minute, 1)
	if result := attempt(t.Context(), direct, e, 1); !strings.HasPrefix(result.Err, tokenCallFailed) || !strings.Contains(result.Err, "--allow-network") {
		t.Errorf("got %+v", result)
	}

	proxied := NewClient(guard.Policy{Proxy: &url.URL{Scheme: "http", Host: "proxy.invalid"}}, time.Minute, 1)
	proxied.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
		t.Error("the proxy was dialled")
		return nil, errors.ErrUnsupported
	}
	e.URL = "https://subscriber.invalid"
	if result := attempt(t.Context(), proxied, e, 1); !strings.HasPrefix(result.Err, tokenCallFailed) || !strings.Contains(result.Err, "--allow-network") {
		t.Errorf("with a proxy: %+v", result)
	}
}

func TestTokenDoesNotFollowTheSubscriptionToAnotherServer(t *testing.T) {
	p := newProvider(t)
	otherPath, otherHost := oauthEndpoint("a"), oauthEndpoint("a")
	otherPath.URL, otherHost.URL = otherPath.URL+"/v2", "http://moved.invalid"
	endpoints := []*outbound.Endpoint{oauthEndpoint("a"), otherPath, otherHost}
	for _, e := range endpoints {
		p.deliverAtOnce(t, e, 1)
	}
	runtime.KeepAlive(endpoints)
	p.wantCarried(t, "token-1 token-1 token-2")
}
