package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func tellAllowance(w http.ResponseWriter, a manage.Allowance) {
	if a.Limit == 0 {
		return
	}
	for name, value := range map[string]string{"Limit": strconv.Itoa(a.Limit), "Remaining": strconv.Itoa(a.Remaining), "Reset": wholeSeconds(a.Reset)} {
		w.Header().Set("RateLimit-"+name, value)
		w.Header().Set("X-RateLimit-"+name, value)
	}
}

// wholeSeconds rounds up, so that a caller who waits that long is let in.
func wholeSeconds(d time.Duration) string {
	return strconv.Itoa(int((d + time.Second - 1) / time.Second))
}
