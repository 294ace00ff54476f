package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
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
	if !errors.Is(err, context.Canceled) || !strings.HasPrefix(heard, "TLS: ") || !strings.Contains(heard, `"ca" in "tls"`) {
		t.Errorf("heard %q, and then %v", heard, err)
	}
}

func TestShortageIsNoFailureOfADeliveryOrAChallenge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scriptedClient(t, theChallenge, 503, 200)
		const lasts = 2 * intentTimeout
		start, dial, tries := time.Now(), client.wire.Dial, 0
		client.wire.Dial = func(ctx context.Context, address string, mode httpwire.DialMode) (net.Conn, error) {
			if tries++; time.Since(start) < lasts {
				return nil, &net.OpError{Op: "dial", Err: syscall.EMFILE}
			}
			return dial(ctx, address, mode)
		}
		if result := sendTo(t, client, "http://subscriber.invalid"); !result.Shortage || !strings.Contains(result.Err, "ulimit -n") {
			t.Errorf("got %+v", result)
		}
		heard := map[string]bool{}
		err := client.VerifyIntent(t.Context(), &outbound.Endpoint{URL: "http://subscriber.invalid"}, "events", 0, func(cause string) { heard[cause] = true })
		if err != nil || len(heard) != 2 || !strings.Contains(fmt.Sprint(heard), "ulimit -n") || tries > int(lasts.Seconds())+20 {
			t.Errorf("%v after %d tries, having heard %v", err, tries, heard)
		}
	})
}

func TestChallengesThatHangLeaveRoomForNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scriptedClient(t, theChallenge, 200)
		hanging, _ := scriptedClient(t, theChallenge, silent)
		dial := client.wire.Dial
		client.wire.Dial = func(ctx context.Context, address string, mode httpwire.DialMode) (net.Conn, error) {
			if strings.HasPrefix(address, "down") {
				return hanging.wire.Dial(ctx, address, mode)
			}
			return dial(ctx, address, mode)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var verifying sync.WaitGroup
		defer verifying.Wait()
		defer cancel()
		for range 5 * cap(client.challenges) {
			verifying.Go(func() { _ = verify(ctx, client, "http://down.invalid") })
		}
		time.Sleep(2*time.Minute + time.Second)
		start := time.Now()
		if err := verify(ctx, client, "http://up.invalid"); err != nil || time.Since(start) > 0 {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func verify(ctx context.Context, client *Client, url string) error {
	return client.VerifyIntent(ctx, &outbound.Endpoint{URL: url}, "events", 0, func(string) {})
}
