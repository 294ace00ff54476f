package webhook

import (
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

func TestAFixThatOnlyTheOperatorCanMakeSaysSo(t *testing.T) {
	refusal := func(url string) string { return target{}.describe(guard.Policy{}.CheckURL(url)) }
	for _, c := range []struct{ words, setting string }{
		{refusal("https://10.0.0.1/"), "--allow-network 10.0.0.1/32"},
		{refusal("http://100.128.0.1/"), "--allow-network 100.128.0.1/32"},
		{refusal("http://example.com/"), "--allow-network"},
		{refusal("https://127.1/"), "--allow-network"},
		{timedOut(time.Second, &httpwire.ProxyError{Err: io.EOF}, ""), "--proxy"},
		{target{}.describe(&httpwire.ProxyError{Err: syscall.ECONNREFUSED}), "--proxy"},
		{target{}.describe(httpwire.ProxyStatus(http.StatusForbidden)), "--proxy"},
		{commonAdvice(http.StatusProxyAuthRequired), "--proxy"},
		{target{}.describe(&net.DNSError{}), "resolver"},
		{new(destination).failedChallenge(time.Time{}, syscall.ENOMEM).reason, "--max-requests"},
		{new(destination).failedChallenge(time.Time{}, syscall.EMFILE).reason, "ulimit"},
	} {
		if _, theirs, _ := strings.Cut(c.words, "ask the service's operator to "); !strings.Contains(theirs, c.setting) {
			t.Errorf("%q does not leave %s to the operator", c.words, c.setting)
		}
	}
}
