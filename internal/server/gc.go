package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector keeps the garbage between two collections near half the size of the buffer, until ctx
// ends. Go's default, as much garbage as live memory, collects too often with few subscriptions
// and doubles the memory of many. An operator's GOGC is left alone.
func paceCollector(ctx context.Context, bufferBytes int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		metrics.Read(live)
		// Each change stops the world for a moment.
		if next := collectorPercent(bufferBytes/2, int64(live[0].Value.Uint64())); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

func collectorPercent(garbage, live int64) int {
	const least, most, step = 40, 200, 20
	return int(min(max(100*garbage/max(live, 1), least), most)) / step * step
}
