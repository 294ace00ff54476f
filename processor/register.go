package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/processor/internal/ondemand"
	"github.com/eep-stream/eep-stream/processor/internal/registrar"
)

const (
	keysPerRound = 5000
	// Changes that come close together share a transaction.
	roundEvery = 50 * time.Millisecond
	// A dead registrar's open transaction holds up readers of status until it is fenced, or for this long.
	transactionTimeout = 20 * time.Second
	// The client would otherwise ask for a missing coordinator for most of a minute without a word.
	// Two such tries are logged, which leaves a new cluster the time to create its transaction log.
	findCoordinatorFor = 3 * time.Second
)

// errNoCoordinator is the cause when Kafka cannot run transactions.
var errNoCoordinator = errors.New("Kafka has no transaction coordinator, so no subscription is answered: " + //nolint:staticcheck // Kafka is a name
	"the brokers' transaction.state.log.replication.factor (default 3) and transaction.state.log.min.isr (default 2) " +
	"must not exceed the number of brokers that are up; with one broker, set both to 1")

// register answers subscriptions for as long as this processor owns the registrar's partition.
func (p *Processor) register(ctx context.Context, n *notices) error {
	defer p.registering.done()
	return kafkaconn.Retry(ctx, p.log, "writing statuses", func() error {
		err := p.registering.failed(p.registrarTerm(ctx, n))
		if fenced(err) {
			// If the partition has moved, the group revokes it during this pause, so we do not fence the successor.
			_ = kafkaconn.Sleep(ctx, 2*time.Second)
		}
		return err
	})
}

func fenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// term is one registrar with its transactional producer. Any error ends both, as what was
// written is then unknown.
type term struct {
	p         *Processor
	producer  *kgo.Client
	registrar *registrar.Registrar
	// observed is how far the checkpoints have been shown to the registrar.
	observed int64
	// digests has that of the reports last shown of each partition.
	digests map[checkpoint.Place]string

	challenges *challenges
	notices    *notices
}

func (p *Processor) registrarTerm(ctx context.Context, n *notices) error {
	ctx, cancel := context.WithCancel(ctx)
	p.registering.try("taking over the registrar's transactional id")
	t := &term{p: p, notices: n, digests: make(map[checkpoint.Place]string), challenges: startChallenges(ctx, p.webhooks)}
	defer t.challenges.tasks.Wait()
	defer cancel()

	var err error
	t.producer, err = p.newClient(kgo.WithContext(ctx), kgo.TransactionalID(p.cfg.TopicPrefix+"registrar"),
		kgo.TransactionTimeout(transactionTimeout), kgo.ProducerLinger(0), kgo.DefaultProduceTopic(p.names.Status),
		kgo.RetryTimeoutFn(registrarRetryTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer t.producer.Close()
	// Closing the client is the only thing that ends a write which Kafka does not answer.
	defer context.AfterFunc(ctx, t.producer.Close)()

	// Initialising fences the predecessor, so what is read next is all that it will ever have written.
	if err := t.fence(ctx); err != nil {
		return err
	}
	p.registering.passed()
	p.registering.try("reading the state topics")
	if err := p.store.SyncTableTo(ctx, logio.LogEnd); err != nil {
		return err
	}
	if err := p.store.SyncCheckpoints(ctx); err != nil {
		return err
	}
	t.registrar = registrar.New(registrar.Settings{
		EventsTopic: p.events[0].Name, VerifyIntent: p.cfg.VerifyIntent, PauseAfter: p.cfg.PauseAfterFailures,
		NoticesTopic: p.names.Notices, NoticeAfter: cmp.Or(p.cfg.NoticeAfter, defaultNoticeAfter),
	}, p.store.Table)
	for {
		if err := t.turn(ctx); err != nil {
			return err
		}
	}
}

func registrarRetryTimeout(key int16) time.Duration {
	if key == kmsg.FindCoordinator.Int16() || key == kmsg.InitProducerID.Int16() {
		return findCoordinatorFor
	}
	return transactionTimeout
}

func (t *term) fence(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	_, _, err := t.producer.ProducerID(ctx)
	if errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.NotEnoughReplicas) || errors.Is(err, kerr.InvalidReplicationFactor) {
		err = fmt.Errorf("%w (%w)", errNoCoordinator, err)
	}
	if err != nil {
		return fmt.Errorf("taking over transactional id %q: %w", t.p.cfg.TopicPrefix+"registrar", err)
	}
	return nil
}

func (t *term) turn(ctx context.Context) error {
	tableChanged, checkpointsChanged := t.p.store.Table.Changed(), t.p.store.Checkpoints.Changed()
	if err := t.observe(); err != nil {
		return kafkaconn.Final(err)
	}
	t.setNotices(ctx)
	for len(t.challenges.results) > 0 {
		t.take(<-t.challenges.results)
	}
	if t.registrar.Pending(time.Now()) {
		return t.round(ctx)
	}
	t.p.registering.done()

	var leaseEnds <-chan time.Time
	if at := t.registrar.NextExpiry(); !at.IsZero() {
		leaseEnds = time.After(time.Until(at))
	}
	select {
	case v := <-t.challenges.results:
		t.take(v)
	case <-tableChanged:
	case <-checkpointsChanged:
	case <-leaseEnds:
	case <-t.notices.changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (t *term) take(v challengeResult) {
	if v.retrying != "" {
		t.registrar.Retrying(v.challenge, v.retrying, time.Now())
	} else {
		t.registrar.Verified(v.challenge, v.refusal)
	}
}

// observe shows the registrar the checkpoints of every served topic, whether or not this processor reads it.
func (t *term) observe() error {
	var places []checkpoint.Place
	places, t.observed = t.p.store.Checkpoints.ChangedSince(t.observed)
	for _, place := range places {
		stored := t.p.store.Checkpoints.At(place)
		if stored.ReportsDigest != "" && stored.ReportsDigest == t.digests[place] {
			continue
		}
		t.digests[place] = stored.ReportsDigest
		c, err := stored.DecodeReports()
		if err != nil {
			return err
		}
		if c != nil {
			t.registrar.Observe(c)
		}
	}
	return nil
}

func (t *term) round(ctx context.Context) error {
	began := time.Now()
	partitions, err := t.countPartitions(ctx)
	if err != nil {
		return err
	}
	// A pending subscription has a lane on every partition, so new ones are let in only as fast as
	// they can be challenged.
	plan := t.registrar.Plan(time.Now(), partitions, 4*keysPerRound, keysPerRound-t.challenges.backlog())
	for _, c := range plan.Challenges {
		t.challenges.replace(c)
	}
	if len(plan.Writes) > 0 {
		if err := t.publish(ctx, plan); err != nil {
			return err
		}
	}
	t.p.registering.done()
	if len(plan.Writes) == 0 && t.challenges.backlog() < keysPerRound {
		return nil
	}
	return kafkaconn.Sleep(ctx, roundEvery-time.Since(began))
}

// countPartitions tells the registrar of the added topics, and returns the count of the first. An
// added topic that cannot be looked up is left out, so that it holds up no answer.
func (t *term) countPartitions(ctx context.Context) (first int32, err error) {
	p := t.p
	err = p.askNoting(ctx, &p.registering, "looking up the events topics", func(ctx context.Context) error {
		found, err := p.survey(ctx)
		if err != nil {
			return err
		}
		var added []statusrecord.TopicSize
		for _, served := range p.store.Checkpoints.Served() {
			switch topic := found[served.Name]; {
			case served.Added == nil:
				first, err = topic.Partitions, topic.Err
			case topic.Partitions > 0:
				added = append(added, statusrecord.TopicSize{Topic: served.Name, Partitions: topic.Partitions})
			}
		}
		t.registrar.SetAddedTopics(added)
		return err
	})
	return first, err
}

// publish returns once the table shows the writes.
func (t *term) publish(ctx context.Context, plan registrar.Plan) error {
	if err := t.producer.BeginTransaction(); err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	if err := t.writeNotices(ctx, plan.Notices); err != nil {
		return err
	}
	t.p.registering.try("writing to topic " + t.p.names.Status)
	end, err := t.write(ctx, plan.Writes)
	if err != nil {
		return fmt.Errorf("writing to topic %s: %w", t.p.names.Status, err)
	}
	t.p.logStatuses(plan.Writes)
	t.p.registering.try("reading back topic " + t.p.names.Status)
	return t.p.store.Table.Await(ctx, 0, end)
}

// write ends the transaction, and returns the offset after the last status.
func (t *term) write(ctx context.Context, writes []registrar.Write) (int64, error) {
	records := make([]*kgo.Record, len(writes))
	for i, w := range writes {
		records[i] = &kgo.Record{Key: []byte(w.ID)}
		if w.Status != nil {
			var err error
			if records[i].Value, err = w.Status.Encode(); err != nil {
				return 0, err
			}
		}
	}
	if err := t.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return 0, err
	}
	if err := t.producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return 0, err
	}
	return records[len(records)-1].Offset + 1, nil
}

func (w *worker) hostsRegistrar() bool { return w.topic == w.p.events[0] && w.partition == 0 }

// startRegistrar makes the owner of the longest served topic's partition 0 the registrar, and the sender of
// notices and on-demand requests.
func (w *worker) startRegistrar() {
	if w.hostsRegistrar() {
		n := newNotices(w)
		w.spawn(w.alive, n.watch)
		w.spawn(w.alive, func(ctx context.Context) error { return w.p.register(ctx, n) })
		w.spawn(w.serving, ondemand.Runner{Store: w.p.store, Sender: w.p.sender.Load(), Pacer: w.p.pacer}.Serve)
	}
}
