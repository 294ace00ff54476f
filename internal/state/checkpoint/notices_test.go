package checkpoint

import (
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

func TestOnlyTheLatestNoticesTopicsCheckpointCounts(t *testing.T) {
	const key, value = "notices-topic/generation/1", `{"v":1,"generation":1,"id":"n","subscriptions_id":"su","status_id":"st"}`
	earlier, latest := &NoticesTopic{}, &NoticesTopic{Generation: 1, ID: "n", SubscriptionsID: "su", StatusID: "st"}
	if encoded, err := latest.Encode(); err != nil || string(encoded) != value || string(latest.Key()) != key {
		t.Errorf("the record is %s: %s, %v", latest.Key(), encoded, err)
	}
	if got := string(latest.First(0).Key()); got != "topic/@notices/partition/0/generation/1/resets/0" {
		t.Errorf("the checkpoint's key is %s", got)
	}

	var set Set
	err := set.Apply([]event.Record{
		{Key: []byte(key), Value: []byte(value)},
		{Key: latest.First(3).Key(), Value: latest.First(3).Encode()},
		{Key: earlier.Key(), Value: []byte(`{"v":1}`)},
		{Key: earlier.First(90).Key(), Value: earlier.First(90).Encode()},
	})
	if err != nil {
		t.Fatal(err)
	}
	if c, err := set.At(ServedTopic{Notices: latest}.Place(0)).Decode(); err != nil || c == nil || c.Served != 3 || len(set.Served()) > 0 {
		t.Errorf("the checkpoint is %+v, %v, and the events topics are %v", c, err, set.Served())
	}
}
