package processor

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

func TestAStartThatListsNoSizeGetsAllOfALaterPartition(t *testing.T) {
	starts := []statusrecord.Start{
		{Kind: statusrecord.StartNow},
		{Kind: statusrecord.StartNow},
		{Kind: statusrecord.StartNow, Added: []statusrecord.TopicSize{{Topic: "b", Partitions: 2}}},
		{Kind: statusrecord.StartAtTime},
	}
	var answers []table.Answer
	for epoch, start := range starts {
		status := &statusrecord.Record{Status: state.Status{Status: state.Paused}}
		status.Tracking.Start, status.Tracking.Epoch = &start, new(int64(epoch))
		answers = append(answers, table.Answer{ID: string(rune('a' + epoch)), Status: status})
	}
	subscriptions := table.New(&table.Validator{})
	subscriptions.ApplyAnswers(answers, int64(len(answers)), time.Now())

	first := (&checkpoint.AddedTopic{Name: "b", StatusEnd: 1, From: []int64{70}}).First(1)
	subscriptions.Read(func(v table.View) { placeUnlisted(first, v) })
	for epoch, want := range []int64{0, 0, checkpoint.Unstarted, checkpoint.Unstarted} {
		if got := first.Find(int64(epoch)).Offset; got != want {
			t.Errorf("epoch %d stands at %d, want %d", epoch, got, want)
		}
	}
}
