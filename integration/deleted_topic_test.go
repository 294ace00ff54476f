package integration

import "testing"

func TestADeletedTopicHoldsUpNoOther(t *testing.T) {
	for name, first := range map[string]bool{"the first": true, "an added one": false} {
		if testing.Short() && !first {
			continue
		}
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 1)
			kept, deleted := d, d.otherEvents(1)
			topics := eventsTopics(kept, deleted)
			if first {
				kept, deleted = deleted, kept
			}
			d.start(topics)
			s := d.subscribe("before", nil)
			_, err := d.admin.DeleteTopic(t.Context(), deleted.events)
			must(t, err)

			s.awaitExactly(kept.produce(series("after", 2)...))
			kept.awaitNoLag()
			must(t, says(d.cli("subscriptions", "show", "before"), kept.events, deleted.events+" does not exist"))
		})
	}
}
