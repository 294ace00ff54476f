// Package demo is `eep-stream dev --demo`: sample subscribers and events, sent through Kafka as a user's would be.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/server"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	answerTimeout  = time.Minute
	deliveryWait   = 30 * time.Second
	cleanupTimeout = 2 * time.Second
)

type demo struct {
	broker   string
	names    topics.Names
	table    *table.Table
	kafka    *kgo.Client
	receiver *receiver
	baseURL  string
	// keyIDs lists the stored keys to remove at the end.
	keyIDs []string
}

// Run plays the demo against a processor that is ready, then goes on printing what arrives until ctx ends.
// It removes its subscriptions and keys when it stops, since their receiver goes with it.
func Run(ctx context.Context, broker string, ready server.Ready, out io.Writer) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("starting the demo's receiver: %w", err)
	}
	d := demo{
		broker: broker, names: ready.Store.Names, table: ready.Store.Table, baseURL: "http://" + listener.Addr().String(),
		receiver: &receiver{out: out, awaited: map[string]int{}, complete: make(chan struct{})},
	}
	cast := subscribers(d.baseURL)
	for _, subscriber := range cast {
		d.receiver.awaited[subscriber.subscription.ID] = subscriber.expects
	}
	routes := http.NewServeMux()
	routes.Handle("/", d.receiver)
	routes.Handle(customersPath+"{id}", &endpoints{refused: map[string]bool{}})
	web := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(listener) }) // it ends with Close
	defer serving.Wait()
	defer web.Close()

	if d.kafka, err = kgo.NewClient(kgo.SeedBrokers(broker)); err != nil {
		return fmt.Errorf("setting up the demo's Kafka client: %w", err)
	}
	defer d.kafka.Close()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		d.kafka.ProduceSync(ctx, append(d.deletions(), d.keyDeletions()...)...) // if this fails, the next demo deletes them
	}()

	if err := d.play(ctx, cast, ready); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the demo: %w", err)
	}
	<-ctx.Done()
	return nil
}

func (d *demo) play(ctx context.Context, cast []subscriber, ready server.Ready) error {
	d.receiver.printf("A Kafka broker and a processor are running at %s.\n\nSubscriptions, written to topic %s:\n", d.broker, d.names.Subscriptions)
	for _, subscriber := range cast {
		d.receiver.printf("  %-14s %s\n", subscriber.subscription.ID, subscriber.story)
	}
	var subscriptions []state.Subscription
	for _, subscriber := range cast {
		subscriptions = append(subscriptions, subscriber.subscription)
	}
	hasConsole := ready.APIAddress != nil
	if hasConsole {
		subscriptions = append(subscriptions, customerSubscriptions(d.baseURL)...)
	}
	if err := d.subscribe(ctx, subscriptions); err != nil {
		return err
	}
	if err := d.publish(ctx); err != nil {
		return err
	}
	shops := traffic{topic: d.names.Events, kafka: d.kafka, began: time.Now()}
	if hasConsole {
		// Now, so that the console has something to show by the time that its links are printed.
		if err := shops.open(ctx); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		return nil
	case <-d.receiver.complete:
	case <-time.After(deliveryWait):
		d.receiver.printf("  Some events have not arrived yet. --gates and --retry-schedule change what comes and when.\n")
	}
	d.receiver.printf(instructions, d.broker, d.names.Subscriptions, d.names.Events, yours, d.baseURL, secret, source)
	if !hasConsole {
		d.receiver.printf("The console is off: %s\n\n", ready.APIErr)
		return nil
	}
	if err := d.printLinks(ctx, ready); err != nil && ctx.Err() == nil {
		d.receiver.printf("The console has no links: %s\n\n", plain(err.Error()))
	}
	return shops.keepGoing(ctx)
}

const instructions = `
Your turn. In another terminal, write a subscription of your own:

  echo '{"event_types":["com.example.hello"],"delivery_url":"%[5]s/%[4]s","delivery_secret":"%[6]s"}' | kcat -P -b %[1]s -t %[2]s -k %[4]s

Then produce an event, and watch it arrive here:

  echo '{"specversion":"1.0","id":"hello-1","source":"%[7]s","type":"com.example.hello","data":{"text":"hi"}}' | kcat -P -b %[1]s -t %[3]s

Without kcat, "eep-stream subscriptions apply" and "eep-stream publish" do the same. Ctrl-C stops the demo.

`

func (d *demo) deletions() []*kgo.Record {
	var records []*kgo.Record
	for _, id := range []string{filtered, batched, flaky, yours} {
		records = append(records, &kgo.Record{Topic: d.names.Subscriptions, Key: []byte(id)})
	}
	for _, subscription := range customerSubscriptions(d.baseURL) {
		records = append(records, &kgo.Record{Topic: d.names.Subscriptions, Key: []byte(subscription.ID)})
	}
	return records
}

// subscribe first deletes what a killed demo left, so that each subscription starts without a backlog.
func (d *demo) subscribe(ctx context.Context, subscriptions []state.Subscription) error {
	records := d.deletions()
	for _, subscription := range subscriptions {
		// A time rather than "now", which may reach back a second and so into the previous demo.
		subscription.StartFrom = time.Now().UTC().Format(time.RFC3339Nano)
		value, err := json.Marshal(subscription)
		if err != nil {
			return fmt.Errorf("encoding subscription %s: %w", subscription.ID, err)
		}
		records = append(records, &kgo.Record{Topic: d.names.Subscriptions, Key: []byte(subscription.ID), Value: value})
	}
	if err := d.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("writing the subscriptions: %w", err)
	}
	return d.awaitAccepted(ctx, records[len(records)-len(subscriptions):])
}

func (d *demo) awaitAccepted(ctx context.Context, written []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for len(written) > 0 {
		changed := d.table.Changed()
		entry, _ := d.table.Get(string(written[0].Key))
		if answer := entry.Status; answer != nil && answer.Revision >= written[0].Offset {
			if answer.Error != nil {
				return fmt.Errorf("subscription %s was rejected: %w", entry.ID, answer.Error)
			}
			if answer.Status.Status == state.Active || answer.Status.Status == state.Paused {
				written = written[1:]
				continue
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.New("the processor did not answer the subscriptions: try --log-level info")
		}
	}
	return nil
}

func (d *demo) publish(ctx context.Context) error {
	d.receiver.printf("\nEvents, produced to topic %s:\n", d.names.Events)
	var records []*kgo.Record
	for i, sample := range sampleEvents {
		id := fmt.Sprintf("evt-%d", i+1)
		envelope, err := envelopeOf(id, sample.kind, "", sample)
		if err != nil {
			return err
		}
		d.receiver.printf("  %s  %-27s order %s, total %d\n", id, sample.kind, sample.Order, sample.Total)
		// One key, so one partition: only there are events ordered and batched together.
		records = append(records, &kgo.Record{Topic: d.names.Events, Key: []byte(source), Value: envelope, Headers: structured})
	}
	d.receiver.printf("\nWebhooks received, each with its signature checked:\n")
	if err := d.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("producing the events: %w", err)
	}
	return nil
}
