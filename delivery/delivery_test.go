package delivery

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	encodedSecret = "whsec_ZXhhbXBsZS1vbmx5LWV4YW1wbGUtb25seS1leGFtcGw="
	plainSecret   = "a-plain-example-secret"
)

func signedHeader(at time.Time, signature string) http.Header {
	return http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature}}
}

func TestSignaturesAgreeWithStandardWebhooksUnderBothKeys(t *testing.T) {
	body, now := []byte(`{"id":"1"}`), time.Now()
	decoding, err := standardwebhooks.NewWebhook(encodedSecret)
	if err != nil {
		t.Fatal(err)
	}
	raw, err := standardwebhooks.NewWebhookRaw([]byte(encodedSecret))
	if err != nil {
		t.Fatal(err)
	}
	for _, library := range []*standardwebhooks.Webhook{decoding, raw} {
		if err := library.Verify(body, signedHeader(now, Sign(encodedSecret, "msg_1", now, body))); err != nil {
			t.Errorf("they refuse ours: %v", err)
		}
		theirs, _ := library.Sign("msg_1", now, body)
		if err := (Verifier{Secrets: []string{encodedSecret}}).Verify(signedHeader(now, theirs), body); err != nil {
			t.Errorf("we refuse theirs: %v", err)
		}
	}
}

func TestVerify(t *testing.T) {
	body, now := []byte(`{"id":"1"}`), time.Now()
	signedAt := func(at time.Time) http.Header { return signedHeader(at, Sign(plainSecret, "msg_1", at, body)) }
	verifier := Verifier{Secrets: []string{plainSecret}}
	for name, c := range map[string]struct {
		verifier Verifier
		header   http.Header
		want     error
	}{
		"valid":            {verifier, signedAt(now), nil},
		"second secret":    {Verifier{Secrets: []string{encodedSecret, plainSecret}}, signedAt(now), nil},
		"second signature": {verifier, signedHeader(now, "v1,AAAA "+Sign(plainSecret, "msg_1", now, body)), nil},
		"wide tolerance":   {Verifier{Secrets: verifier.Secrets, Tolerance: 2 * time.Hour}, signedAt(now.Add(-time.Hour)), nil},
		"old":              {verifier, signedAt(now.Add(-time.Hour)), ErrTimestamp},
		"future":           {verifier, signedAt(now.Add(time.Hour)), ErrTimestamp},
		"far future":       {verifier, signedAt(time.Unix(1<<62, 0)), ErrTimestamp},
		"other secret":     {Verifier{Secrets: []string{encodedSecret}}, signedAt(now), ErrSignature},
		"other body":       {verifier, signedHeader(now, Sign(plainSecret, "msg_1", now, nil)), ErrSignature},
		"other id":         {verifier, signedHeader(now, Sign(plainSecret, "msg_2", now, body)), ErrSignature},
		"other timestamp":  {verifier, signedHeader(now, Sign(plainSecret, "msg_1", now.Add(-time.Hour), body)), ErrSignature},
		"no headers":       {verifier, http.Header{}, ErrSignature},
		"unset secret":     {Verifier{Secrets: []string{""}}, signedHeader(now, "v1,"), ErrSignature},
	} {
		if err := c.verifier.Verify(c.header, body); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnswerChallengeLeavesOtherRequestsAlone(t *testing.T) {
	for _, c := range []struct{ method, query, want string }{
		{"GET", "own=1&hub.mode=subscribe&hub.challenge=%3Cb%3E", "<b>"},
		{"POST", "hub.mode=subscribe&hub.challenge=abc", ""},
		{"GET", "hub.mode=unsubscribe&hub.challenge=abc", ""},
		{"GET", "hub.mode=subscribe", ""},
	} {
		w := httptest.NewRecorder()
		answered := AnswerChallenge(w, httptest.NewRequest(c.method, "/?"+c.query, nil))
		if answered != (c.want != "") || w.Body.String() != c.want || answered && w.Header().Get("Content-Type") != "text/plain; charset=utf-8" {
			t.Errorf("%+v: answered %v with %q", c, answered, w.Body)
		}
	}
}

func TestEnvelopes(t *testing.T) {
	binary := func(contentType string) http.Header {
		return http.Header{"Ce-Id": {"a%20b"}, "Content-Type": {contentType}}
	}
	for _, c := range []struct {
		header     http.Header
		body, want string
	}{
		{nil, `{"id": "1"}`, `[{"id": "1"}]`},
		{nil, `[{"id": "1"},{"id":"]"}]`, `[{"id": "1"} {"id":"]"}]`},
		{binary("application/json"), `[1, 2]`, `[{"datacontenttype":"application/json","id":"a b","data":[1, 2]}]`},
		{binary("application/json"), ``, `[{"datacontenttype":"application/json","id":"a b"}]`},
		{binary("text/plain"), "1\n", `[{"datacontenttype":"text/plain","id":"a b","data":"1\n"}]`},
		{binary("image/png"), "\xff", `[{"datacontenttype":"image/png","id":"a b","data_base64":"/w=="}]`},
		{nil, `[1]`, ""}, {nil, `"a"`, ""}, {nil, `{`, ""}, {nil, ``, ""},
	} {
		envelopes, err := Envelopes(c.header, []byte(c.body))
		if got := fmt.Sprintf("%s", envelopes); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%q: got %s, %v", c.body, got, err)
		}
	}
}

func FuzzEnvelopes(f *testing.F) {
	f.Add("", "", []byte(` [{"a":"\""} , {}]`))
	f.Add("%ff", "text/xml", []byte(`<a/>`))
	f.Fuzz(func(t *testing.T, id, contentType string, body []byte) {
		envelopes, _ := Envelopes(http.Header{"Ce-Id": {id}, "Content-Type": {contentType}}, body)
		for _, envelope := range envelopes {
			if !json.Valid(envelope) || envelope[0] != '{' {
				t.Fatalf("got %q", envelope)
			}
		}
	})
}
