package manage

import (
	"context"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
)

// A producer's clock may be this far ahead of the one that stamps a letter.
const producerClockAllowance = time.Hour

// markUnlettered spares the events without an open dead letter a resolution. One is stored for as long as letters are,
// so a customer could otherwise fill the checkpoints topic, and every processor, by redelivering.
func (c Caller) markUnlettered(ctx context.Context, id string, places []request.Place) error {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	oldest, wanted := time.Now().UnixMilli(), make(map[request.Delivery]*request.Place)
	for i := range places {
		p := &places[i]
		p.NoLetter, oldest = true, min(oldest, p.UnixMilli)
		wanted[request.DeliveryOf(id, p.Topic, p.Partition, p.Offset, time.UnixMilli(p.UnixMilli))] = p
	}
	f := LetterFilter{Subscription: id, Unresolved: true, Since: time.UnixMilli(max(oldest-producerClockAllowance.Milliseconds(), 0))}
	mark := func(l Letter, _ DeadLetter) error { //nolint:unparam // it is a visitor
		if p := wanted[l.delivery()]; p != nil {
			p.NoLetter = false
		}
		return nil
	}
	return c.searchLetters(ctx, f, func(search *letterSearch) error {
		for _, part := range search.parts {
			if _, err := search.scan(ctx, part, true, mark); errors.Is(err, errEnoughLetters) {
				break
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}
