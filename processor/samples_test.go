package processor

import (
	"testing"
	"time"
)

func TestNowIsTheLastSampleBeforeTheRecord(t *testing.T) {
	began := time.Unix(1_900_000_000, 0)
	at := func(seconds float64) time.Time { return began.Add(time.Duration(seconds * float64(time.Second))) }
	var s samples
	take := func(seconds float64, eventsEnd, subscriptionsEnd int64) {
		s.add(sample{began: at(seconds), ends: map[string][]int64{"a": {eventsEnd, unlisted}, "b": {7}}, subscriptionsEnd: subscriptionsEnd}, at(seconds))
	}
	take(0, 100, 5)
	take(0.25, 110, 5)
	take(0.5, 120, 7)
	// Kafka was down for a minute, in which record 7 was written.
	take(60, 900, 8)

	for _, c := range []struct {
		revision  int64
		partition int32
		now       float64
		want      int64
	}{
		{revision: 4, now: 60, want: -1},
		{revision: 5, now: 600, want: 110},
		{revision: 6, now: 600, want: 110},
		{revision: 6, partition: 1, now: 60, want: -1},
		{revision: 6, partition: 2, now: 60, want: -1},
		{revision: 7, now: 60, want: -1},
		{revision: 8, now: 60.2, want: 900},
		{revision: 8, now: 90, want: -1},
	} {
		got, known := s.before(c.revision, topicPartition{"a", c.partition}, at(c.now))
		if !known {
			got = -1
		}
		if got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
