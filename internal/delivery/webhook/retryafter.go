package webhook

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const maxRetryAfter = time.Hour

func retryAfter(reply httpwire.Reply, now time.Time) time.Duration {
	if reply.StatusCode != http.StatusTooManyRequests && reply.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	value := reply.RetryAfter
	if value != "" && strings.Trim(value, "0123456789") == "" {
		seconds, _ := strconv.ParseInt(value, 10, 32) // out of range gives the largest value
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
