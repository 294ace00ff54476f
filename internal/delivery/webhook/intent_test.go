package webhook

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

func TestChallengeNamesAPrivateAuthorityAtOnce(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var heard string
	err := testClient(t).VerifyIntent(ctx, &outbound.Endpoint{URL: server.URL + "/private"}, "events", 0, func(cause string) {
		heard = cause
		cancel()
	})
	if !errors.Is(err, context.Canceled) || !strings.HasPrefix(heard, "TLS: ") || !strings.Contains(heard, "SSL_CERT_FILE") {
		t.Errorf("heard %q, and then %v", heard, err)
	}
}
