package registrar

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/state"
)

// office plays Kafka for a registrar with one subscription.
type office struct {
	t          *testing.T
	id         string
	now        time.Time
	settings   Settings
	table      *table.Table
	registrar  *Registrar
	records    []event.Record
	statuses   []table.Answer
	challenges []Challenge
	sealKeys   seal.Keys
	noticesOn  bool
	// notices has all that were written, of which expectNotices has seen that many.
	notices []Notice
	seen    int
}

func newOffice(t *testing.T, verify bool) *office {
	o := &office{t: t, id: "s", now: time.Unix(1_900_000_000, 0), settings: Settings{EventsTopic: "events", VerifyIntent: verify, PauseAfter: 5}}
	o.takeOver(nil)
	return o
}

func (o *office) takeOver(gates *filter.Gates) {
	o.table = table.New(&table.Validator{Gates: gates})
	o.table.OpenWith(o.sealKeys)
	o.table.ApplyAnswers(o.statuses, int64(len(o.statuses)), o.now)
	o.table.ApplyRecords(o.records, o.now)
	o.table.SubscriptionsApplied(int64(len(o.records)), o.now)
	o.registrar = New(o.settings, o.table)
	o.setNotices(o.noticesOn)
}

func (o *office) setNotices(on bool) {
	if o.noticesOn = on; on && o.registrar.NeedsRecall() {
		for _, n := range o.notices {
			value, _ := json.Marshal(n)
			o.registrar.Recall(value)
		}
	}
	o.registrar.SetNotices(on)
}

func (o *office) append(value string) {
	o.records = append(o.records, event.Record{Offset: int64(len(o.records)), Time: o.now, Key: []byte(o.id), Value: []byte(value)})
	o.table.ApplyRecords(o.records[len(o.records)-1:], o.now)
}

func (o *office) write(path, more string) {
	o.append(fmt.Sprintf(`{"event_types":["a"],"delivery_url":"https://example.com/%s","delivery_secret":"sixteen-letters-or-more"%s}`, path, more))
}

// expect lets the registrar work until it rests, and checks the phase that it comes to.
func (o *office) expect(phase state.Phase) *statusrecord.Record {
	o.t.Helper()
	for round := 0; o.registrar.Pending(o.now); round++ {
		if round > 3 {
			o.t.Fatal("the registrar keeps writing")
		}
		plan := o.registrar.Plan(o.now, 8, 100, 100)
		o.challenges = append(o.challenges, plan.Challenges...)
		o.notices = append(o.notices, plan.Notices...)
		for _, w := range plan.Writes {
			answer := table.Answer{ID: w.ID}
			if w.Status != nil {
				value, err := w.Status.Encode()
				if err == nil {
					answer.Status, err = statusrecord.Decode(int64(len(o.statuses)), value)
				}
				if err != nil {
					o.t.Fatal(err)
				}
			}
			o.statuses = append(o.statuses, answer)
			o.table.ApplyAnswers([]table.Answer{answer}, int64(len(o.statuses)), o.now)
		}
	}
	status := o.statuses[len(o.statuses)-1].Status
	if (status == nil) != (phase == "") || (status != nil && status.Status.Status != phase) {
		o.t.Fatalf("the status is %+v, want %q", status, phase)
	}
	return status
}

func TestEveryRecordCountsThoughOnlyTheLastIsAnswered(t *testing.T) {
	o := newOffice(t, false)
	o.append(`{"filters":1}`)
	if _, has := o.expect(state.Rejected).Epoch(); has {
		t.Error("a rejected first record created the subscription")
	}
	o.write("", `,"start_from":"earliest"`)
	o.write("", "")
	if start := o.expect(state.Active).Tracking.Start; start.Kind != statusrecord.StartEarliest || start.Revision != 1 {
		t.Errorf("after a creation and an update, the start is %+v", start)
	}
	o.append("")
	o.write("", `,"start_from":"2999-01-01T00:00:00Z"`)
	if start := o.expect(state.Active).Tracking.Start; start.Kind != statusrecord.StartNow || start.Revision != 4 {
		t.Errorf("after a deletion and a creation, the start is %+v", start)
	}
	o.append("")
	o.expect("")
}

func TestASeekIsObeyedOnceForEachID(t *testing.T) {
	o := newOffice(t, false)
	var epochs []int64
	for _, id := range []string{"one", "one", "two", "one"} {
		o.write("", fmt.Sprintf(`,"seek":{"id":%q,"to":"2020-01-01T01:00:00+01:00"}`, id))
		epoch, _ := o.expect(state.Active).Epoch()
		epochs = append(epochs, epoch)
	}
	if !slices.Equal(epochs, []int64{0, 0, 2, 2}) {
		t.Errorf("the epochs are %v", epochs)
	}
}

func TestIntentIsAskedOnceForEachURLAndARefusalLasts(t *testing.T) {
	o := newOffice(t, true)
	o.write("first", "")
	o.expect(state.PendingVerification)
	o.registrar.Verified(o.challenges[0], nil)
	o.expect(state.Active)
	o.write("first", `,"max_batch_size":2`)
	o.expect(state.Active)

	o.write("second", "")
	o.expect(state.PendingVerification)
	o.registrar.Verified(o.challenges[0], nil)
	o.expect(state.PendingVerification)
	o.registrar.Verified(o.challenges[len(o.challenges)-1], errors.New("HTTP 404 \xff"))
	o.expect(state.Rejected)
	o.takeOver(nil)
	if epoch, has := o.expect(state.Rejected).Epoch(); !has || epoch != 0 {
		t.Error("the rejection lost the position")
	}
}

func TestALeaseEndsByItselfAndWritingRenews(t *testing.T) {
	o := newOffice(t, false)
	o.write("", `,"lease_seconds":300`)
	ends := o.expect(state.Active).ExpiresAt
	if !ends.Equal(o.now.Add(5*time.Minute)) || !o.registrar.NextExpiry().Equal(ends) {
		t.Fatalf("the lease ends at %s", ends)
	}
	o.now = ends
	o.expect(state.Expired)
	o.write("", `,"lease_seconds":300`)
	o.expect(state.Active)
}

func TestAPauseForFailuresLastsUntilTheNextRecord(t *testing.T) {
	o := newOffice(t, false)
	o.write("", "")
	o.expect(state.Active)
	report := func(partition int32, failures int) {
		trouble := &checkpoint.Trouble{Since: o.now, Error: "HTTP 500", Failures: failures}
		o.registrar.Observe(&checkpoint.Checkpoint{Partition: partition, Entries: []checkpoint.Entry{{Trouble: trouble}}})
	}
	report(0, 4)
	report(1, 3)
	if count := o.expect(state.Active).FailureCount; count != 4 {
		t.Errorf("the count is %d, not the highest", count)
	}
	report(1, 5)
	o.expect(state.Paused)
	o.takeOver(nil)
	report(1, 1)
	if s := o.expect(state.Paused); s.Reason != state.ReasonFailures || s.FailureCount != 5 {
		t.Errorf("a stale checkpoint made the status %+v", s.Status)
	}
	report(1, 5)
	o.write("", "")
	if count := o.expect(state.Active).FailureCount; count != 0 {
		t.Errorf("the count is %d after an update", count)
	}
}

func TestNewSettingsAreAppliedToStoredRecords(t *testing.T) {
	gates, err := filter.NewGates("gold", map[string][]string{"gold": {"*"}})
	if err != nil {
		t.Fatal(err)
	}
	o := newOffice(t, false)
	o.write("", `,"tier":"gold"`)
	o.expect(state.Rejected)
	o.takeOver(gates)
	o.expect(state.Active)
	o.takeOver(nil)
	o.expect(state.Rejected)
}

func TestAKeyThatIsNoIDIsAnsweredOnce(t *testing.T) {
	o := newOffice(t, false)
	o.id = "\xff\n" + strings.Repeat("é", 5000)
	o.write("", "")
	if s := o.expect(state.Rejected); len(o.statuses) != 1 || len(s.SubscriptionID) > 200 {
		t.Errorf("%d statuses, with an id of %d bytes", len(o.statuses), len(s.SubscriptionID))
	}
}

func TestGapsJoinAndEveryPartitionKeepsItsLast(t *testing.T) {
	gaps := withGap(nil, state.Gap{Partition: 1, FirstOffset: 0, LastOffset: 4})
	gaps = withGap(gaps, state.Gap{Partition: 1, FirstOffset: 5, LastOffset: 9})
	for i := range int64(50) {
		gaps = withGap(gaps, state.Gap{FirstOffset: 10 * i, LastOffset: 10 * i})
	}
	if len(gaps) != lane.ShownGaps || gaps[0] != (state.Gap{Partition: 1, LastOffset: 9}) || gaps[lane.ShownGaps-1].FirstOffset != 490 {
		t.Errorf("the gaps are %v", gaps)
	}
}

func TestAnEarlierGapIsShownThoughAnotherOwnerHasReportedTheLast(t *testing.T) {
	o := newOffice(t, false)
	o.write("", "")
	o.expect(state.Active)
	o.registrar.Observe(&checkpoint.Checkpoint{Entries: []checkpoint.Entry{{Gaps: []checkpoint.Range{{First: 7, Last: 9}}}}})
	o.expect(state.Active)

	o.registrar.Observe(&checkpoint.Checkpoint{Entries: []checkpoint.Entry{{Gaps: []checkpoint.Range{{First: 1, Last: 2}, {First: 8, Last: 9}}}}})

	want := []state.Gap{{Topic: "events", FirstOffset: 1, LastOffset: 2}, {Topic: "events", FirstOffset: 7, LastOffset: 9}}
	if s := o.expect(state.Active); !slices.Equal(s.Gaps, want) {
		t.Errorf("the gaps are %v", s.Gaps)
	}
}

func TestTheSamePartitionOfTwoTopicsReportsTwice(t *testing.T) {
	o := newOffice(t, false)
	o.registrar.SetAddedTopics([]statusrecord.TopicSize{{Topic: "b", Partitions: 2}})
	o.write("", "")
	if start := o.expect(state.Active).Tracking.Start; !start.Had("b", 1) || start.Had("b", 2) || !start.Had("", 7) {
		t.Errorf("the start is %+v", start)
	}
	gaps := []checkpoint.Range{{First: 3, Last: 4}}
	trouble := &checkpoint.Trouble{Since: o.now, Error: "HTTP 500"}
	o.registrar.Observe(&checkpoint.Checkpoint{AddedTopic: "b", Entries: []checkpoint.Entry{{Trouble: trouble, Gaps: gaps}}})
	o.registrar.Observe(&checkpoint.Checkpoint{Entries: []checkpoint.Entry{{Gaps: gaps}}})
	o.expect(state.Active)
	o.registrar.Observe(&checkpoint.Checkpoint{})
	want := []state.Gap{{Topic: "events", FirstOffset: 3, LastOffset: 4}, {Topic: "b", FirstOffset: 3, LastOffset: 4}}
	if s := o.expect(state.Active); s.LastError != "HTTP 500" || !slices.Equal(s.Gaps, want) {
		t.Errorf("the status is %+v", s.Status)
	}
	o.registrar.Observe(&checkpoint.Checkpoint{AddedTopic: "b"})
	if s := o.expect(state.Active); s.LastError != "" || len(o.registrar.reports.byEpoch) > 0 {
		t.Errorf("after the recovery, the status is %+v", s.Status)
	}

	kept := []state.Gap{{Topic: "b"}}
	for i := range int64(50) {
		kept = withGap(kept, state.Gap{Topic: "events", FirstOffset: 10 * i, LastOffset: 10 * i})
	}
	if kept[0].Topic != "b" {
		t.Error("another topic's gaps pushed out a partition's last")
	}
}

func TestAChallengesCauseIsShownWithoutAWriteForEachTry(t *testing.T) {
	o := newOffice(t, true)
	o.write("", "")
	o.expect(state.PendingVerification)
	for try := range 29 {
		o.registrar.Retrying(o.challenges[0], fmt.Sprint("cause ", try), o.now.Add(time.Duration(try)*time.Second))
		o.expect(state.PendingVerification)
	}
	o.registrar.Retrying(o.challenges[0], "another", o.now.Add(time.Minute))
	o.expect(state.PendingVerification)
	o.takeOver(nil)
	if s := o.expect(state.PendingVerification); s.LastError != "another" || o.statuses[1].Status.LastError != "cause 0" || len(o.statuses) != 3 {
		t.Errorf("after %d writes, the status is %+v", len(o.statuses), s.Status)
	}
	o.registrar.Verified(o.challenges[len(o.challenges)-1], nil)
	if s := o.expect(state.Active); s.LastError != "" {
		t.Errorf("the cause stays: %s", s.LastError)
	}
}
