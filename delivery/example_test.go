package delivery_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/delivery"
)

func Example() {
	const secret = "an-example-secret"
	verifier := delivery.Verifier{Secrets: []string{secret}}
	receiver := func(w http.ResponseWriter, r *http.Request) {
		if delivery.AnswerChallenge(w, r) {
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 17<<20))
		if err == nil {
			err = verifier.Verify(r.Header, body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		envelopes, err := delivery.Envelopes(r.Header, body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		for _, envelope := range envelopes {
			fmt.Println(string(envelope))
		}
	}

	// A test can play the sender.
	batch, now := `[{"id":"1","source":"shop","type":"order.paid"},{"id":"2","source":"shop","type":"order.sent"}]`, time.Now()
	request := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(batch))
	request.Header.Set("webhook-id", "batch_1")
	request.Header.Set("webhook-timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("webhook-signature", delivery.Sign(secret, "batch_1", now, []byte(batch)))
	receiver(httptest.NewRecorder(), request)
	// Output:
	// {"id":"1","source":"shop","type":"order.paid"}
	// {"id":"2","source":"shop","type":"order.sent"}
}
