package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Each event's id is also its record's key, where the checks read it.

func envelope(id string, attributes fields) *kgo.Record {
	base := fields{"specversion": "1.0", "id": id, "source": "did:web:example.com", "type": "com.example.entity.updated"}
	return &kgo.Record{Key: []byte(id), Value: base.with(attributes).json()}
}

// series returns the events name-0 to name-(n-1) for partition 0. Each has its number as data.n.
func series(name string, n int) []*kgo.Record { return paddedSeries(name, n, 0) }

func paddedSeries(name string, n, padding int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		data := fields{"n": i, "padding": strings.Repeat("x", padding)}
		records[i] = envelope(fmt.Sprintf("%s-%d", name, i), fields{"data": data})
	}
	return records
}

// spread deals the records out to all partitions.
func (d *deployment) spread(records []*kgo.Record) []*kgo.Record {
	for i, record := range records {
		record.Partition = int32(i) % d.partitions
	}
	return records
}

func idsOf(records []*kgo.Record) []string {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = string(record.Key)
	}
	return ids
}

func bytesOf(records []*kgo.Record) (total int) {
	for _, record := range records {
		total += len(record.Value)
	}
	return total
}

// startLoad produces to every partition steadily. The function returned ends that and returns all the events.
func (d *deployment) startLoad() (finish func() []*kgo.Record) {
	ctx, cancel := context.WithCancel(d.t.Context())
	var (
		producer sync.WaitGroup
		produced []*kgo.Record
		err      error
	)
	producer.Go(func() {
		for round := 0; ctx.Err() == nil && err == nil; round++ {
			records := d.spread(series(fmt.Sprint("load-", round), int(d.partitions)))
			for _, record := range records {
				record.Topic = d.events
			}
			err = d.client.ProduceSync(d.t.Context(), records...).FirstErr()
			produced = append(produced, records...)
			time.Sleep(25 * time.Millisecond)
		}
	})
	d.t.Cleanup(cancel)
	return func() []*kgo.Record {
		d.t.Helper()
		cancel()
		producer.Wait()
		must(d.t, err)
		return produced
	}
}

// awaitProgress waits until the subscriber has acknowledged n events more than now.
func (s *subscriber) awaitProgress(n int) {
	s.d.t.Helper()
	want := len(s.acknowledged()) + n
	await(s.d.t, func() error {
		if got := len(s.acknowledged()); got < want {
			return fmt.Errorf("%s has acknowledged %d events, want %d", s.id, got, want)
		}
		return nil
	})
}
