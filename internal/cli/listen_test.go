package cli

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/delivery"
)

const listenSecret = "whsec_ZXhhbXBsZS1vbmx5LWV4YW1wbGUtb25seS1leGFtcGw="

// fetched returns the status and the body of the answer.
func fetched(t *testing.T, method, url, body string, header http.Header) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header, request.Close = header, true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply.StatusCode, string(text)
}

func postSignedBatch(t *testing.T, url, secret string) int {
	t.Helper()
	const body = "[{\"id\": \"1\"},\n{\"id\": \"2\"}]"
	now := time.Now()
	status, _ := fetched(t, http.MethodPost, url, body, http.Header{
		"Content-Type":        {"application/cloudevents-batch+json"},
		"Eep-Subscription-Id": {"orders"},
		"Webhook-Id":          {"msg_1"},
		"Webhook-Timestamp":   {strconv.FormatInt(now.Unix(), 10)},
		"Webhook-Signature":   {delivery.Sign(secret, "msg_1", now, []byte(body))},
	})
	return status
}

func TestListenAnswersTheChallengeAndPrintsOnlySignedEvents(t *testing.T) {
	in := launch(t, "", "listen", "--listen", "127.0.0.1:0", "--secret", listenSecret)
	url := in.says(`listening on (\S+)\n`) + "/any/path"

	const challenge = "0123456789abcdef0123456789abcdef"
	if status, body := fetched(t, http.MethodGet, url+"?hub.mode=subscribe&hub.topic=t&hub.challenge="+challenge, "", nil); status != http.StatusOK || body != challenge {
		t.Errorf("the challenge got %d %q", status, body)
	}
	if status := postSignedBatch(t, url, "another-secret-altogether"); status != http.StatusUnauthorized {
		t.Errorf("a wrong signature got %d", status)
	}
	if status := postSignedBatch(t, url, listenSecret); status != http.StatusOK {
		t.Errorf("a right signature got %d", status)
	}
	in.interrupt()
	in.exits(0, "refused with 401", "orders msg_1: 2 events, signature valid").prints("{\"id\":\"1\"}\n{\"id\":\"2\"}\n")
}

func TestListenCanPlayAFailingSubscriber(t *testing.T) {
	in := launch(t, "", "listen", "--listen", "127.0.0.1:0", "--reply", "503", "--json")
	if status := postSignedBatch(t, in.says(`listening on (\S+)\n`), listenSecret); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
	in.says(`\{"subscription_id":"orders","webhook_id":"msg_1","verified":false,"event":\{"id":"2"\}\}`)
	in.interrupt()
	in.exits(0, "signatures are not checked")
}
