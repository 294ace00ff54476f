package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// A grantMark is text that occurs nowhere by chance: a part of an event, a secret, or a subscription's id.
type grantMark struct {
	kind, text   string
	event        *grantEvent
	subscription *grantSubscription
}

// The kinds that are judged or counted apart.
const (
	markID             = "id"
	markContent        = "content"
	markSubscriptionID = "subscription"
	markAPIKey         = "apikey"
	markSigningSecret  = "signingsecret"
	// A header value, client secret or token may be sent to its own subscription's endpoints.
	markCredential = "credential"
)

// Marks are found by their last bytes, wherever those stand.
const markLength = 12

func (w *grantWorld) newMark(m *grantMark) string {
	return w.addMark(m, fmt.Sprintf("%s-%0*x", m.kind, markLength, w.Uint64N(1<<(4*markLength))))
}

func (w *grantWorld) addMark(m *grantMark, text string) string {
	m.text, w.marks[text[len(text)-markLength:]] = text, m
	return text
}

func (w *grantWorld) marksIn(text string) (found []*grantMark) {
	for i := markLength; i <= len(text); i++ {
		if m := w.marks[text[i-markLength:i]]; m != nil && !slices.Contains(found, m) {
			found = append(found, m)
		}
	}
	return found
}

func (m *grantMark) String() string {
	if m.event != nil {
		return fmt.Sprintf("%s of the event %+v", m.text, *m.event)
	}
	return m.text
}

// searchReply returns the marks in a reply, and fails the test if the key may not have one of them.
func (w *grantWorld) searchReply(key *grantKey, c grantCall, reply apiAnswer, sent, story string) []*grantMark {
	found := w.marksIn(fmt.Sprint(reply.header, reply.raw, reply.around))
	for _, m := range found {
		named := (m.event != nil || m.kind == markSubscriptionID) && strings.Contains(sent, m.text)
		if !key.mayLearn(m) && !named && (c.shows == nil || !c.shows(reply, m)) {
			w.t.Errorf("a reply holds %v:\n%s %.600s\nit is about %v", m, story, reply.raw, w.subscription(reply.ID))
			break
		}
		if m.kind == markID && key.scope != noGrantScope {
			w.seen[seenScopedRead]++
		} else if m.kind == markContent && !key.admin {
			w.seen[seenEcho]++
		}
	}
	return found
}

// searchRequests goes through the requests that have come since it last did.
func (w *grantWorld) searchRequests() {
	for method, requests := range map[string][]testbed.Request{"POST": w.endpoints.Requests(), "GET": w.endpoints.Challenges()} {
		for _, r := range requests[w.searched[method]:] {
			if !w.searchRequest(r) {
				return
			}
		}
		w.searched[method] = len(requests)
	}
}

func (w *grantWorld) searchRequest(r testbed.Request) (clean bool) {
	url, basic := w.endpoints.URL+r.URL.Path, []byte(nil)
	if encoded, is := strings.CutPrefix(r.Header.Get("Authorization"), "Basic "); is {
		basic, _ = base64.StdEncoding.DecodeString(encoded) // what cannot be decoded is searched as it is
	}
	// A challenge or a request for a token need not name its subscription.
	from := w.subscription(r.Subscription())
	var answerable []*grantKey
	if from != nil {
		answerable = from.answerable[url]
	}
	for _, m := range w.marksIn(fmt.Sprint(r.URL.RawQuery, r.Header, string(basic), string(r.Body))) {
		if m.kind == markID && from != nil {
			from.sent = append(from.sent, m.event)
		}
		switch {
		case m.event == nil && m.kind != markSigningSecret && m.subscription != nil && m.subscription.answerable[url] != nil:
			if m.kind == markCredential {
				w.seen[seenSecretSent]++
			}
		case !slices.ContainsFunc(answerable, func(k *grantKey) bool { return k.mayLearn(m) }):
			w.t.Errorf("a request to %s holds %v:\n%.600s\nit is for %v", url, m, r.Body, from)
			return false
		case m.kind == markID && answerable[0].scope != noGrantScope:
			w.seen[seenScopedDelivery]++
		case m.kind == markSubscriptionID && from.notices:
			w.seen[seenNotice]++
		}
	}
	return true
}

// newEndpoint returns a URL that no other call has had. Its path says how it answers.
func (w *grantWorld) newEndpoint() string {
	return w.endpointThat(anyOf(w, "200", "200", "200", "flaky", "flaky", "flaky", "500", "422", "401", "307", "410"))
}

func (w *grantWorld) endpointThat(answer string) string {
	return fmt.Sprintf("%s/%s/%x", w.endpoints.URL, answer, w.Uint64())
}

// newOAuth2 returns a client of a new endpoint, whose token is the last segment of its path in capitals.
func (w *grantWorld) newOAuth2() fields {
	segment := fmt.Sprintf("%xz", w.Uint64()|1<<63)
	secret := &grantMark{kind: markCredential}
	w.newMark(secret)
	w.marks[strings.ToUpper(segment[len(segment)-markLength:])] = secret
	return fields{"token_url": w.endpoints.URL + "/token/" + segment, "client_id": "client", "client_secret": secret.text}
}

// grantEndpointScript echoes the credentials and the events of each request, as a careless endpoint would.
func grantEndpointScript() testbed.Script {
	requests := map[string]int{}
	return func(r testbed.Request) testbed.Reply {
		answer, last := path.Split(r.URL.Path)
		if answer == "/token/" {
			body := fields{"access_token": strings.ToUpper(last), "token_type": "Bearer", "expires_in": 3600}.json()
			return testbed.Reply{Header: http.Header{"Content-Type": {"application/json"}}, Body: string(body)}
		}
		reply := testbed.Reply{Body: fmt.Sprintf("%s %s %s", r.Header.Get("Authorization"), r.Header.Get("X-Token"), r.Body)}
		// A message that explains a failure might quote these.
		ids := strings.Join(r.EventIDs[:min(1, len(r.EventIDs))], "")
		reply.Header = http.Header{"Location": {"/elsewhere/" + ids}, "Www-Authenticate": {`Bearer error="` + ids + `"`}}
		if requests[last]++; answer == "/flaky/" && requests[last]%4 == 1 {
			reply.Status = http.StatusServiceUnavailable
		}
		_, _ = fmt.Sscanf(answer, "/%d/", &reply.Status) // a word leaves the status as it is
		return reply
	}
}
