package main

import (
	"fmt"
	"sync"
)

// order checks that a subscriber gets the events of each partition once, and as they were produced.
// It may span the ledgers of several runs of traffic. A nil one checks nothing.
type order struct {
	mu     sync.Mutex
	latest map[lane]int
}

type lane struct{ subscriber, partition int }

func newOrder() *order { return &order{latest: map[lane]int{}} }

func (o *order) admit(l lane, number int) error {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if latest, ok := o.latest[l]; ok && number <= latest {
		return fmt.Errorf("subscriber %d got event %d of partition %d after event %d: twice, or out of order", l.subscriber, number, l.partition, latest)
	}
	o.latest[l] = number
	return nil
}
