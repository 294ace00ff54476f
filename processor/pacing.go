package processor

import (
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

// partitionsOfFeed counts the partitions that share a subscription's rate. Any goroutine may call it.
func (p *Processor) partitionsOfFeed(notices bool) (n int) {
	for _, t := range p.events {
		if t.notices == notices {
			n += int(t.partitions.Load())
		}
	}
	return n
}

// noteTest lets this processor's partitions hear of a test that succeeded, whichever processor sent it.
func (p *Processor) noteTest(update store.RequestUpdate) {
	if r := update.Request; update.Ended && r.Kind == request.Test && len(r.Results) > 0 && r.Results[0].Delivered {
		p.pacer.Succeeded(r.Subscription)
	}
}
