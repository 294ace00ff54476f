package manage

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/trace"
)

// A dead letter that a trace does not read makes the event look delivered.
func TestATraceReadsAllLogsForAnEventDatedAhead(t *testing.T) {
	ahead := tracer{event: trace.Event{Time: time.Now().Add(time.Hour)}}
	if since := ahead.since(); since.UnixMilli() > 0 {
		t.Errorf("it may have arrived at any time, but the logs are read from %s", since)
	}
}
