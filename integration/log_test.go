package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// This file works on Kafka as users and operators do: topics, records and offsets.

func (d *deployment) createEvents(partitions int32) {
	d.t.Helper()
	d.partitions = partitions
	d.createTopic(d.events, partitions, map[string]string{"message.timestamp.type": "LogAppendTime", "max.message.bytes": "9437184"})
}

func (d *deployment) createTopic(name string, partitions int32, settings map[string]string) {
	d.t.Helper()
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	_, err := d.admin.CreateTopic(d.context(), partitions, -1, configs, name)
	must(d.t, err)
	d.awaitPartitions(name, partitions)
}

// growEvents raises the events topic to that many partitions.
func (d *deployment) growEvents(partitions int32) {
	d.t.Helper()
	added, err := d.admin.UpdatePartitions(d.context(), int(partitions), d.events)
	must(d.t, err)
	must(d.t, added.Error())
	d.partitions = partitions
	d.awaitPartitions(d.events, partitions)
}

// remakeEvents deletes the events topic and creates it again, empty.
func (d *deployment) remakeEvents() {
	d.t.Helper()
	_, err := d.admin.DeleteTopic(d.context(), d.events)
	must(d.t, err)
	// The controller has answered, but a broker goes on serving the old topic until it learns of the deletion.
	await(d.t, func() error {
		topics, err := kadm.NewClient(d.newClient()).ListTopics(d.t.Context())
		if err == nil && topics.Has(d.events) {
			err = fmt.Errorf("%s is still there", d.events)
		}
		return err
	})
	d.client = d.newClient() // the old one holds on to the topic's id
	d.admin = kadm.NewClient(d.client)
	d.createEvents(d.partitions)
}

func (d *deployment) awaitPartitions(topic string, partitions int32) {
	d.t.Helper()
	await(d.t, func() error {
		ends, err := listed(d.admin.ListEndOffsets(d.t.Context(), topic))
		if err == nil && len(ends) != int(partitions) {
			err = fmt.Errorf("%s has %d partitions, want %d", topic, len(ends), partitions)
		}
		return err
	})
}

// applyTopics creates the remaining topics, for a test that writes to them before any processor runs.
func (d *deployment) applyTopics() {
	d.t.Helper()
	d.cli("topics", "apply")
}

func (d *deployment) configure(topic string, settings map[string]string) {
	d.t.Helper()
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	altered, err := d.admin.AlterTopicConfigs(d.context(), changes, topic)
	must(d.t, err)
	must(d.t, altered[0].Err)
	await(d.t, func() error { return d.hasSettings(topic, settings) })
}

func (d *deployment) hasSettings(topic string, want map[string]string) error {
	described, err := d.admin.DescribeTopicConfigs(d.t.Context(), topic)
	if err != nil {
		return err
	}
	got := map[string]string{}
	for _, config := range described[0].Configs {
		got[config.Key] = config.MaybeValue()
	}
	for name, value := range want {
		if got[name] != value {
			return fmt.Errorf("%s has %s=%s, want %s", topic, name, got[name], value)
		}
	}
	return nil
}

// produce writes the records, by default to the events topic, and returns them with their offsets filled in.
func (d *deployment) produce(records ...*kgo.Record) []*kgo.Record {
	d.t.Helper()
	d.produceWith(d.client, records...)
	return records
}

func (d *deployment) produceWith(client *kgo.Client, records ...*kgo.Record) {
	d.t.Helper()
	for _, record := range records {
		if record.Topic == "" {
			record.Topic = d.events
		}
	}
	must(d.t, client.ProduceSync(d.context(), records...).FirstErr())
	d.lastProduced = time.Now()
}

// transact writes the records in one transaction, which leaves a marker after them.
func (d *deployment) transact(end kgo.TransactionEndTry, records ...*kgo.Record) []*kgo.Record {
	d.t.Helper()
	client := d.newClient(kgo.TransactionalID(d.prefix + "user"))
	must(d.t, client.BeginTransaction())
	d.produceWith(client, records...)
	must(d.t, client.EndTransaction(d.context(), end))
	return records
}

// expire removes partition 0's events below the offset, as retention does.
func (d *deployment) expire(below int64) {
	d.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(d.events, 0, below, -1)
	deleted, err := d.admin.DeleteRecords(d.context(), offsets)
	must(d.t, err)
	must(d.t, deleted.Error())
}

// listed returns the offsets of one topic by partition.
func listed(offsets kadm.ListedOffsets, err error) (map[int32]int64, error) {
	if err = errors.Join(err, offsets.Error()); err != nil {
		return nil, err
	}
	byPartition := map[int32]int64{}
	offsets.Each(func(o kadm.ListedOffset) { byPartition[o.Partition] = o.Offset })
	return byPartition, nil
}

// committedIs returns an error unless the group's committed offset is one of those wanted.
func (d *deployment) committedIs(partition int32, want ...int64) error {
	offsets, err := d.admin.FetchOffsets(d.t.Context(), d.group)
	if err != nil {
		return err
	}
	got, found := offsets.Lookup(d.events, partition)
	if !found {
		return fmt.Errorf("partition %d has no committed offset, want %d", partition, want)
	}
	if !slices.Contains(want, got.At) {
		return fmt.Errorf("the committed offset of partition %d is %d, want %d", partition, got.At, want)
	}
	return nil
}

// awaitCommitted waits until partition 0 has that committed offset.
func (d *deployment) awaitCommitted(want int64) {
	d.t.Helper()
	await(d.t, func() error { return d.committedIs(0, want) })
}

// awaitNoLag waits until the group has committed the end of every partition. By then every active
// subscription has all its events, so what has not arrived never will.
func (d *deployment) awaitNoLag() {
	d.t.Helper()
	await(d.t, func() error {
		ends, err := listed(d.admin.ListEndOffsets(d.t.Context(), d.events))
		for partition, end := range ends {
			if end > 0 {
				err = errors.Join(err, d.committedIs(partition, end))
			}
		}
		return err
	})
}

// holdsAcrossACommit demands that the invariant holds until partition 0 has taken a new checkpoint and committed
// its offset. It is for showing that the offset stays back. It forces checkpoints with empty records, which are skipped.
func (d *deployment) holdsAcrossACommit(invariant func() error) {
	d.t.Helper()
	checkpoints := func() (n int) {
		for _, key := range idsOf(d.readAll(d.topic("checkpoints"))) {
			if strings.HasPrefix(key, "partition/") {
				n++
			}
		}
		return n
	}
	// The first may have been taken before this call. The third follows the commit of the second.
	for range 3 {
		before := checkpoints()
		d.produce(&kgo.Record{})
		awaitWhile(d.t, invariant, func() error {
			if checkpoints() == before {
				return errors.New("no new checkpoint is written")
			}
			return nil
		})
	}
}

// awaitEmptyGroup waits until the group has no members. A stopping processor tries to leave for less
// than a second, and otherwise stays a member until its session ends.
func (d *deployment) awaitEmptyGroup() {
	d.t.Helper()
	await(d.t, func() error {
		groups, err := d.admin.DescribeGroups(d.t.Context(), d.group)
		if n := len(groups[d.group].Members); err == nil && n > 0 {
			err = fmt.Errorf("the group still has %d members", n)
		}
		return err
	})
}

// follower keeps the committed records of one topic as they come.
type follower struct {
	mu      sync.Mutex
	records []*kgo.Record
	latest  map[string]*kgo.Record
	next    map[int32]int64
}

func (d *deployment) follow(topic string) *follower {
	d.t.Helper()
	if d.followers[topic] == nil {
		d.followers[topic] = d.newFollower(topic)
	}
	return d.followers[topic]
}

func (d *deployment) newFollower(topic string) *follower {
	d.t.Helper()
	f := &follower{latest: map[string]*kgo.Record{}, next: map[int32]int64{}}
	client := d.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second), kgo.MetadataMaxAge(2*time.Second))
	ctx := d.t.Context()
	go func() {
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(f.keep)
		}
	}()
	return f
}

func (f *follower) keep(record *kgo.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next[record.Partition] = record.Offset + 1
	if !record.Attrs.IsControl() {
		f.records = append(f.records, record)
		f.latest[string(record.Key)] = record
	}
}

func (f *follower) last(key string) *kgo.Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest[key]
}

// readAll returns the records of the topic, up to its present end at least.
func (d *deployment) readAll(topic string) []*kgo.Record {
	d.t.Helper()
	return d.readToEnd(topic, d.follow(topic))
}

func (d *deployment) readToEnd(topic string, f *follower) (records []*kgo.Record) {
	d.t.Helper()
	var ends map[int32]int64
	await(d.t, func() (err error) {
		ends, err = listed(d.admin.ListCommittedOffsets(d.t.Context(), topic))
		return err
	})
	await(d.t, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		for partition, end := range ends {
			if f.next[partition] < end {
				return fmt.Errorf("%s partition %d is read up to %d of %d", topic, partition, f.next[partition], end)
			}
		}
		records = slices.Clone(f.records)
		return nil
	})
	return records
}

// awaitRecords waits until the topic has at least n records, and returns all.
func (d *deployment) awaitRecords(topic string, n int) (records []*kgo.Record) {
	d.t.Helper()
	await(d.t, func() error {
		if records = d.readAll(topic); len(records) < n {
			return fmt.Errorf("%s has %d records, want %d", topic, len(records), n)
		}
		return nil
	})
	return records
}

func headerOf(record *kgo.Record, name string) string {
	for _, header := range record.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}
