package integration

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// holdTransaction writes the records in a transaction, and returns the function that commits it.
func (d *deployment) holdTransaction(records ...*kgo.Record) (commit func()) {
	d.t.Helper()
	client := d.newClient(kgo.TransactionalID(d.prefix+"holder"), kgo.TransactionTimeout(5*time.Minute))
	must(d.t, client.BeginTransaction())
	d.produceWith(client, records...)
	return func() { must(d.t, client.EndTransaction(d.context(), kgo.TryCommit)) }
}

// deployOnOwnFake is deploy for a test that watches or changes the embedded broker's answers.
func deployOnOwnFake(t *testing.T, partitions int32) *deployment {
	t.Helper()
	t.Parallel()
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	d := deployOn(t, broker)
	d.createEvents(partitions)
	return d
}

func TestHeadLagLeavesOutWhatATransactionHides(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("all", nil)
	before, held := d.produce(series("before", 2)...), series("held", 3)
	commit := d.holdTransaction(held...)
	hidden := d.produce(series("hidden", 20)...)
	s.awaitOnce(before)

	// The processor has sampled the log's end by the time that it has committed.
	d.awaitCommitted(2)
	d.subscribe("later", nil)
	d.awaitMetric(p, 0, "eep_head_lag_events")
	commit()
	s.awaitOnce(before, held, hidden)
}

func TestATransactionOpenOnSubscriptionsIsNamed(t *testing.T) {
	d := deploy(t, 1)
	acme := d.startAPI()
	held, applied := d.newSubscriber("held", nil), d.newSubscriber("applied", nil)
	commit := d.holdTransaction(held.record())

	command := d.startCLI("subscriptions", "apply", "--wait=1s", applied.file(""))
	request := requestFor(d.newReceiver())
	refusal := acme.subscribe(http.StatusServiceUnavailable, request)
	must(t, says(refusal.raw, "transaction open on the subscriptions topic", "nothing was changed"))
	if strings.Contains(refusal.raw, d.prefix) {
		t.Errorf("the caller learns the topic's name: %s", refusal.raw)
	}
	if err := command.Wait(d.context()); command.ExitCode() != 1 {
		t.Fatalf("apply ends with %v", err)
	}
	must(t, says(command.Output(), "transaction open on topic "+d.topic("subscriptions"), "is stored"))

	commit()
	applied.revision = 1
	applied.awaitPhase(state.Active)
	acme.subscribe(http.StatusCreated, request)
}

func TestAMissingTransactionCoordinatorIsNamed(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.FindCoordinator, kmsg.InitProducerID} {
		if testing.Short() && key != kmsg.FindCoordinator {
			continue
		}
		t.Run(key.Name(), func(t *testing.T) {
			d := deployOnOwnFake(t, 1)
			missing := d.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, TxnID: d.prefix + "registrar", Err: kerr.CoordinatorNotAvailable, Count: -1})
			p := d.start()
			d.awaitLog(p, "warn", "transaction.state.log.replication.factor", "transaction.state.log.min.isr")
			missing.Remove()
			d.subscribe("all", nil)
		})
	}
}

func TestAChallengeThatIsStillTriedShowsItsCause(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	var handshakes atomic.Int32
	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			handshakes.Add(1)
		}
	}
	private.StartTLS()
	t.Cleanup(private.Close)

	s := d.newSubscriber("private", fields{"delivery_url": private.URL})
	s.write(nil)
	s.awaitStatus("the certificate's fault", func(status state.Status) bool {
		return status.Status == state.PendingVerification && says(status.LastError, "certificate") == nil
	})
	d.awaitLog(p, "warn", "private", "certificate")
	await(t, func() error {
		if n := handshakes.Load(); n < 3 {
			return fmt.Errorf("the challenge was tried %d times", n)
		}
		return nil
	})
	if statuses := d.readAll(d.topic("status")); len(statuses) > 2 {
		t.Errorf("%d statuses were written", len(statuses))
	}
	if status := s.update(fields{"delivery_url": s.URL}, state.Active); status.LastError != "" {
		t.Errorf("the cause stays: %s", status.LastError)
	}
}

func TestPartitionsShareTheirRequests(t *testing.T) {
	const partitions = 128
	d := deployOnOwnFake(t, partitions)
	d.applyTopics()
	s := d.newSubscriber("all", batchesOf(100).with(fields{"start_from": "earliest"}))
	s.write(nil)
	events := d.produce(d.spread(series("e", partitions))...)

	var commits, fetches, searches atomic.Int32
	d.broker.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch r := request.(type) {
		case *kmsg.OffsetCommitRequest:
			commits.Add(1)
		case *kmsg.OffsetFetchRequest:
			fetches.Add(1)
		case *kmsg.ListOffsetsRequest:
			// Only a look-up asks for the start of the events topic.
			if r.Topics[0].Topic != d.events || r.Topics[0].Partitions[0].Timestamp != -2 {
				return nil, nil, false
			}
			searches.Add(1)
		default:
			return nil, nil, false
		}
		// A round trip lets the other partitions gather, however slow this machine is.
		d.broker.Fake.SleepControl(func() { time.Sleep(50 * time.Millisecond) })
		return nil, nil, false
	})
	p := d.start()
	s.awaitOnce(events)
	d.stop(p)
	for name, count := range map[string]int32{"commits": commits.Load(), "offset fetches": fetches.Load(), "look-ups": searches.Load()} {
		if t.Logf("%d %s", count, name); count == 0 || count > partitions/2 {
			t.Errorf("%d partitions made %d %s", partitions, count, name)
		}
	}
	offsets, err := d.admin.FetchOffsets(d.context(), d.group)
	must(t, err)
	for partition := range int32(partitions) {
		if o, _ := offsets.Lookup(d.events, partition); o.At != 1 || o.Metadata != "eep-stream/1 1" {
			t.Fatalf("partition %d has %+v", partition, o)
		}
	}
}
