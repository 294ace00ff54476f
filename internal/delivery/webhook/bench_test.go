package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// BenchmarkSend sets a request beside the least that net/http needs for one. Both include the receiver.
func BenchmarkSend(b *testing.B) {
	url := serve(b, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	for _, count := range []int{1, 100} {
		batch := batchOf(&outbound.Endpoint{URL: url, SubscriptionID: "orders", Batched: count > 1}, slices.Repeat([]string{envelopeOfSize(600)}, count)...)
		b.Run(fmt.Sprintf("events=%d/client", count), func(b *testing.B) {
			client := testClient(b)
			b.ReportAllocs()
			for b.Loop() {
				if result := client.Send(b.Context(), batch, nil); !result.Delivered() {
					b.Fatal(result.Summary())
				}
			}
		})
		b.Run(fmt.Sprintf("events=%d/bare", count), func(b *testing.B) {
			var body []byte
			b.ReportAllocs()
			for b.Loop() {
				body = body[:0]
				for _, e := range batch.Events {
					body = append(append(body, ','), e.Envelope...)
				}
				mac := hmac.New(sha256.New, []byte(testSecret))
				mac.Write(body)
				request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
				request.Header.Set("webhook-signature", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
				reply, err := http.DefaultClient.Do(request)
				if err != nil {
					b.Fatal(err)
				}
				reply.Body.Close()
			}
		})
	}
}
