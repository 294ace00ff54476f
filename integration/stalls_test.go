package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// awaitStall waits until the log, the metrics and show all give the reason with its fix, and the words.
func (s *subscriber) awaitStall(p *testbed.Processor, reason stall.Reason, words ...string) {
	d := s.d
	d.t.Helper()
	words = append(words, reason.Cause(), reason.Fix())
	d.awaitLog(p, append(words, "reason="+string(reason))...)
	await(d.t, func() error {
		label := fmt.Sprintf("reason=%q", reason)
		if d.metric(p, "eep_stalls", label) == 0 || d.metric(p, "eep_stall_seconds", label) == 0 {
			return fmt.Errorf("no metric has %s", label)
		}
		return says(d.cli("subscriptions", "show", s.id), words...)
	})
}

func (s *subscriber) awaitNoStall(p *testbed.Processor) {
	d := s.d
	d.t.Helper()
	d.awaitMetric(p, 0, "eep_stalls")
	await(d.t, func() error { return says(d.cli("subscriptions", "show", s.id), "up to date") })
}

func TestAnOwedEventThatALowerLimitRefusesBecomesADeadLetter(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("a", nil)
	s.Answer(testbed.Always(503))
	before, large, after := d.produce(series("before", 1)...), d.produce(paddedSeries("large", 1, 5000)...), d.produce(series("after", 1)...)
	s.awaitFailing()
	d.awaitMetric(p, 3, "eep_events_read_total")
	d.stop(p)

	s.Answer(testbed.Always(200))
	p = d.start("--max-event-bytes=2KiB")
	s.awaitOnce(before, after)
	d.awaitNoLag()
	letters := d.readAll(d.topic("dead-letters"))
	if len(letters) != 1 {
		t.Fatalf("the dead letters are %q", idsOf(letters))
	}
	d.requireLetterOf(letters[0], large[0])
	d.awaitLog(p, "warn", "other settings")
}

func TestBadRecordsAreWarnedOfInFewLines(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	for range 12 {
		d.produce(&kgo.Record{Value: []byte("no event")})
	}
	d.awaitLog(p, "warn", "dead letters", "count=1 ", "offset=0", "not a JSON object")
	d.awaitLog(p, "warn", "dead letters", "offset=11")
	if lines := strings.Count(p.Output(), "became dead letters"); lines > 3 {
		t.Errorf("%d lines warn of them", lines)
	}
}

func TestAProcessorThatRefusesAnAcceptedSubscriptionSaysSo(t *testing.T) {
	d := deploy(t, 2)
	a := d.start()
	s := d.subscribe("private", nil)
	b := d.start("--allow-network=")
	d.awaitShared(a, b)
	if logSays(b, "partitions assigned", "partitions=[0]") == nil {
		// The registrar has moved, so the status names the cause.
		s.awaitPhase(state.Rejected)
		return
	}
	events := d.produce(d.spread(series("e", 4))...)
	s.awaitStall(b, stall.SettingsDiffer, "/delivery_url")

	d.stop(b)
	s.awaitOnce(events)
	s.awaitNoStall(a)
}

func TestOnlyReadingWaitsForDeadLettersAndSaysSo(t *testing.T) {
	d := deployOnOwnFake(t, 1)
	p := d.start()
	s := d.subscribe("a", nil)
	s.Answer(testbed.Always(503))
	before := d.produce(series("before", 1)...)
	s.awaitRequests(1)
	fault := d.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: d.topic("dead-letters"), Err: kerr.PolicyViolation, Count: -1})
	for range 12 {
		d.produce(&kgo.Record{Value: make([]byte, 500_000)})
	}
	after := d.produce(series("after", 1)...)

	s.awaitStall(p, stall.DeadLetters, "POLICY_VIOLATION")
	s.Answer(testbed.Always(200))
	s.awaitOnce(before)

	fault.Remove()
	s.awaitOnce(before, after)
	s.awaitNoStall(p)
	d.awaitLog(p, "no longer stalled")
	if letters := d.readAll(d.topic("dead-letters")); len(letters) != 12 {
		t.Errorf("there are %d dead letters", len(letters))
	}
}

func TestAnOpenTransactionIsAStall(t *testing.T) {
	for _, topic := range []string{"events", "subscriptions"} {
		t.Run(topic, func(t *testing.T) {
			d := deploy(t, 1)
			p := d.start()
			s := d.subscribe("a", nil)
			held := envelope("held", nil)
			if topic == "subscriptions" {
				held = d.newSubscriber("held", nil).record()
			}
			commit := d.holdTransaction(held)
			s.awaitStall(p, stall.OpenTransaction, "topic "+d.topic(topic))
			commit()
			d.awaitMetric(p, 0, "eep_stalls")
		})
	}
}

func TestDeliveryGoesOnWhenEveryFetchIsLate(t *testing.T) {
	d := deployOnOwnFake(t, 1)
	d.start()
	s := d.subscribe("a", nil)
	d.broker.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		d.broker.Fake.SleepControl(func() { time.Sleep(1200 * time.Millisecond) })
		return nil, nil, false
	})
	var events []*kgo.Record
	for _, name := range []string{"first", "second", "third"} {
		events = append(events, d.produce(series(name, 1)...)...)
		s.awaitOnce(events)
	}
}

func TestWhatKafkaRefusesIsAStall(t *testing.T) {
	for reason, c := range map[stall.Reason]struct {
		key   kmsg.Key
		topic string
	}{
		stall.Fetching:    {kmsg.Fetch, "events"},
		stall.TableBehind: {kmsg.Fetch, "status"},
		stall.Saving:      {kmsg.OffsetCommit, "events"},
	} {
		t.Run(string(reason), func(t *testing.T) {
			d := deployOnOwnFake(t, 1)
			p := d.start()
			s := d.subscribe("a", nil)
			fault := d.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{c.key}, Topic: d.topic(c.topic), Err: kerr.KafkaStorageError, Count: -1})
			events := d.produce(series("e", 3)...)
			if reason == stall.TableBehind {
				// show needs that topic too.
				d.awaitLog(p, "reason=table_behind", "KAFKA_STORAGE_ERROR")
			} else {
				s.awaitStall(p, reason)
			}
			fault.Remove()
			s.awaitOnce(events)
			s.awaitNoStall(p)
		})
	}
}

func TestABrokerThatAnswersWithoutItsRecordsIsAStall(t *testing.T) {
	d := deployOnOwnFake(t, 1)
	d.applyTopics()
	topics, err := d.admin.ListTopics(d.context(), d.events)
	must(t, err)
	// This is how a replica that is out of sync looks.
	d.broker.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		d.broker.Fake.KeepControl()
		asked := request.(*kmsg.FetchRequest)
		if len(asked.Topics) == 0 || asked.Topics[0].TopicID != topics[d.events].ID {
			return nil, nil, false
		}
		answer := asked.ResponseKind().(*kmsg.FetchResponse)
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.LastStableOffset = 0
		answer.Topics = []kmsg.FetchResponseTopic{{TopicID: asked.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return answer, nil, true
	})
	p := d.start()
	s := d.subscribe("a", nil)
	d.produce(series("e", 1)...)
	s.awaitStall(p, stall.Fetching, "sends none")
}

func TestShowNamesAPartitionWithoutALeader(t *testing.T) {
	d := deployOnOwnFake(t, 1)
	p := d.start()
	s := d.subscribe("a", nil)
	d.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Topic: d.events, Err: kerr.LeaderNotAvailable, Count: -1})
	s.awaitStall(p, stall.Fetching, "LEADER_NOT_AVAILABLE")
}

func TestAnEndpointThatDoesNotAnswerIsNamed(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("a", nil)
	s.Answer(testbed.Hang)
	d.produce(series("e", 1)...)
	s.awaitStall(p, stall.EndpointSlow)
}

func TestAPromptSubscriberIsServedUntilTheHandover(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	prompt, slow := d.subscribe("prompt", nil), d.subscribe("slow", nil)
	release := make(chan struct{})
	slow.Answer(func(testbed.Request) testbed.Reply { return testbed.Reply{Hold: release} })
	before := d.produce(series("before", 1)...)
	slow.awaitRequests(1)

	p.Signal(syscall.SIGTERM)
	d.awaitLog(p, "stopping")
	during := d.produce(d.spread(series("during", 2))...)
	prompt.awaitOnce(before, during)
	close(release)
	must(t, p.Wait(d.context()))

	d.start()
	slow.awaitOnce(before, during)
	prompt.awaitOnce(before, during)
}
