package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	collectorTick = 500 * time.Millisecond
	leastGarbage  = 16 << 20
)

// paceCollector keeps the garbage between two collections near what a third of a second allocates, and under
// half the size of the buffer, until ctx ends. Go's default, as much garbage as live memory, collects too often with few
// subscriptions and doubles the memory of many. An operator's GOGC is left alone.
func paceCollector(ctx context.Context, bufferBytes int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocated [time.Second / collectorTick]int64
	for percent, tick := 100, 0; ; tick = (tick + 1) % len(allocated) {
		metrics.Read(samples)
		live, total := int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()), int64(samples[2].Value.Uint64())
		garbage := min(max((total-allocated[tick])/3, leastGarbage), bufferBytes/2)
		allocated[tick] = total
		// Each change stops the world for a moment.
		if next := collectorPercent(garbage, live); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		select {
		case <-time.After(collectorTick):
		case <-ctx.Done():
			return
		}
	}
}

func collectorPercent(garbage, live int64) int {
	const least, most, step = 40, 200, 20
	return int(min(max(100*garbage/max(live, 1), least), most)) / step * step
}
