package processor

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestADeletedTopicSpoilsNoOtherPartitionsOffset(t *testing.T) {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "kept"))
	defer broker.Close()
	cl, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer cl.Close()
	var reset kadm.Offsets
	reset.AddOffset("kept", 0, 7, -1)
	if err := kadm.NewClient(cl).CommitAllOffsets(t.Context(), "group", reset); err != nil {
		t.Fatal(err)
	}

	kept := topicPartition{"kept", 0}
	result := fetchAll(t.Context(), cl, "group", []topicPartition{{"deleted", 0}, kept})
	if answer := result.answered[kept]; result.err != nil || answer.ErrorCode != 0 || answer.Offset != 7 {
		t.Errorf("the answer is %+v", result)
	}
}
