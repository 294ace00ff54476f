package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func TestStartFrom(t *testing.T) {
	d := deploy(t, 2)
	d.start()
	old := d.produce(d.spread(series("old", 4))...)
	between := d.nextSecond().Format(time.RFC3339)
	recent := d.produce(d.spread(series("recent", 4))...)
	d.outlast(sampleTolerance)

	earliest := d.subscribe("earliest", fields{"start_from": "earliest"})
	timed := d.subscribe("timed", fields{"start_from": between})
	future := d.subscribe("future", fields{"start_from": time.Now().Add(time.Hour).Format(time.RFC3339)})
	now := d.subscribe("now", nil)
	now.update(fields{"start_from": "earliest"}, state.Active) // read at creation only
	fresh := d.produce(d.spread(series("fresh", 4))...)

	earliest.awaitOnce(old, recent, fresh)
	timed.awaitOnce(recent, fresh)
	future.awaitOnce(fresh)
	now.awaitOnce(fresh)
}

func TestNowHoldsWhateverTimestampsProducersSet(t *testing.T) {
	d := deploy(t, 2)
	d.configure(d.events, map[string]string{"message.timestamp.type": "CreateTime"})
	d.start()
	dated := func(name string, shift time.Duration) []*kgo.Record {
		records := d.spread(series(name, 4))
		for _, record := range records {
			record.Timestamp = time.Now().Add(shift)
		}
		return records
	}
	d.produce(dated("post-dated", 30*time.Minute)...)
	d.awaitNoLag()
	d.outlast(sampleTolerance)

	// The events follow the record's acknowledgement at once, before any status.
	s := d.newSubscriber("now", nil)
	s.write(nil)
	s.awaitOnce(d.produce(dated("back-dated", -24*time.Hour)...))
}

func TestSubscriptionAndEventWrittenWhileNoProcessorRuns(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*deployment){
		"before the first start": (*deployment).applyTopics,
		"between two runs": func(d *deployment) {
			p := d.start()
			d.produce(d.spread(series("passed", 2))...)
			d.awaitNoLag()
			d.stop(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 2)
			prepare(d)
			d.produce(d.spread(series("earlier", 2))...)
			d.outlast(timestampTolerance)

			s := d.newSubscriber("offline", nil)
			s.write(nil)
			events := d.produce(d.spread(series("e", 4))...)
			d.outlast(timestampTolerance) // a start wrongly taken from the update would now miss the events
			s.write(batchesOf(10))
			d.start()

			s.awaitOnce(events)
		})
	}
}

func TestDeletedAndMadeAgainGetsNoneOfTheOldBacklog(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"while running": true, "while stopped": false} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 2)
			p := d.start()
			old := d.subscribe("same-id", nil)
			old.Answer(testbed.Always(500))
			d.produce(d.spread(series("backlog", 10))...)
			old.awaitFailing()
			if running {
				d.outlast(sampleTolerance)
			} else {
				d.stop(p)
				d.outlast(timestampTolerance)
			}

			s := d.newSubscriber(old.id, nil)
			s.revision = d.produce(&kgo.Record{Topic: d.topic("subscriptions"), Key: []byte(old.id)}, s.record())[1].Offset
			events := d.produce(d.spread(series("new", 4))...)
			if !running {
				d.start()
			}

			s.awaitOnce(events)
			s.awaitHealthy()
			d.awaitNoLag()
		})
	}
}

func TestSeekReplaysOncePerID(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s, bystander := d.subscribe("seeking", nil), d.subscribe("bystander", nil)
	old := d.produce(series("old", 3)...)
	between := d.nextSecond().Format(time.RFC3339)
	recent := d.produce(series("recent", 3)...)
	d.awaitNoLag()
	want := idsOf(slices.Concat(old, recent))
	awaitNext := func(events ...[]*kgo.Record) {
		t.Helper()
		want = append(want, idsOf(slices.Concat(events...))...)
		await(t, func() error {
			if got := s.Acknowledged(); !slices.Equal(got, want) {
				return fmt.Errorf("acknowledged %v, want %v", got, want)
			}
			return nil
		})
	}

	s.write(fields{"seek": fields{"id": "one", "to": between}})
	awaitNext(recent)
	s.write(fields{"seek": fields{"id": "two", "to": "earliest"}})
	awaitNext(old, recent)

	d.stop(p)
	d.start()
	s.update(nil, state.Active)
	last := d.produce(series("last", 1)...)
	awaitNext(last)
	bystander.awaitOnce(old, recent, last)
}

func TestSeekToNowSkipsTheBacklog(t *testing.T) {
	d := deploy(t, 2)
	d.start()
	s := d.subscribe("poisoned", nil)
	s.Answer(testbed.Always(400))
	d.produce(d.spread(series("skipped", 10))...)
	s.awaitFailing()
	d.outlast(sampleTolerance)

	s.update(fields{"seek": fields{"id": "skip", "to": "now"}}, state.Active)

	d.awaitNoLag()
	s.Answer(testbed.Always(200))
	s.awaitOnce(d.produce(d.spread(series("e", 4))...))
	s.awaitHealthy()
}

func TestAddedPartitionsAreReadFromTheirStart(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("all", nil)
	first := d.produce(series("first", 2)...)

	d.growEvents(3)
	second := d.spread(series("second", 9))
	d.produceWith(d.newClient(), second...) // a new client knows the new partitions

	s.awaitOnce(first, second)
	d.awaitNoLag()
}
