package processor

import "time"

// handOver returns once the workers have ended. With no time to drain, they write no last
// checkpoint, which would be stale.
func handOver(ending []*worker, drain time.Duration) {
	for _, w := range ending {
		w.stop(drain)
	}
	for _, w := range ending {
		<-w.done
	}
}
