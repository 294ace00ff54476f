package integration

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// deployment is one test's eep-stream: a topic prefix and a group of its own, and its processors.
type deployment struct {
	t      *testing.T
	broker *testbed.Broker
	client *kgo.Client
	admin  *kadm.Client

	prefix, group string
	events        string // the name of the events topic
	partitions    int32
	// flags and env go to every processor started from now on. The flags override defaultFlags.
	flags, env []string

	processors []*testbed.Processor
	followers  map[string]*follower
	// lastProduced is when the broker acknowledged the test's latest record.
	lastProduced time.Time
}

// By default retries are quick, and neither a timeout nor a pause comes unless a test asks for it.
var defaultFlags = map[string]string{
	"--allow-network":        "127.0.0.1/32",
	"--retry-schedule":       "300ms,300ms,300ms",
	"--pause-after-failures": "100000",
	"--delivery-timeout":     "5m",
}

// shortSession is for tests that kill a processor, whose partitions stay taken until its session ends.
var shortSession = "--session-timeout=" + testbed.MinSessionTimeout.String()

// deploy makes the test parallel and creates its events topic. Flags are written --name=value.
func deploy(t *testing.T, partitions int32, flags ...string) *deployment {
	t.Helper()
	t.Parallel()
	return deployAlone(t, partitions, flags...)
}

// deployAlone is deploy for a test that keeps a core busy. Such tests run one by one before the parallel ones,
// whose processors they would otherwise starve.
func deployAlone(t *testing.T, partitions int32, flags ...string) *deployment {
	t.Helper()
	d := deployOn(t, newBroker(t), flags...)
	d.createEvents(partitions)
	return d
}

func newBroker(t *testing.T) *testbed.Broker {
	t.Helper()
	if sharedKafka != nil {
		return sharedKafka
	}
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	return broker
}

// deployOn is deploy for a test that chooses its broker and creates its own topics.
func deployOn(t *testing.T, broker *testbed.Broker, flags ...string) *deployment {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	d := &deployment{
		t: t, broker: broker, flags: flags, followers: map[string]*follower{},
		prefix: name + ".", group: name, events: name + ".events",
	}
	d.client = d.newClient()
	d.admin = kadm.NewClient(d.client)
	t.Cleanup(d.tearDown)
	return d
}

func (d *deployment) tearDown() {
	for i, p := range d.processors {
		p.Kill()
		if log := p.Output(); strings.Contains(log, "WARNING: DATA RACE") || strings.Contains(log, "\npanic: ") {
			d.t.Errorf("processor %d raced or panicked:\n%s", i+1, log)
		} else if d.t.Failed() {
			d.t.Logf("the last lines of processor %d:\n%s", i+1, p.Tail(40))
		}
	}
	if d.broker != sharedKafka {
		return
	}
	// The broker may be the user's own, and outlive the test.
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	client, err := d.broker.Client()
	must(d.t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx)
	if err == nil {
		own := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, d.prefix) })
		_, err = admin.DeleteTopics(ctx, own...)
	}
	if err != nil {
		d.t.Logf("the topics %s* stay behind: %v", d.prefix, err)
	}
}

// newClient returns a client that writes each record, uncompressed, to the partition that it names.
func (d *deployment) newClient(opts ...kgo.Opt) *kgo.Client {
	d.t.Helper()
	client, err := d.broker.Client(append([]kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
	}, opts...)...)
	must(d.t, err)
	d.t.Cleanup(client.Close)
	return client
}

// context bounds one call to the broker.
func (d *deployment) context() context.Context {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	d.t.Cleanup(cancel)
	return ctx
}

// topic returns the full name of "status", "dead-letters" and the like.
func (d *deployment) topic(name string) string { return d.prefix + name }

// launch starts a processor and does not wait for it.
func (d *deployment) launch(flags ...string) *testbed.Processor {
	d.t.Helper()
	settings := map[string]string{"--brokers": d.broker.Seeds(), "--topic-prefix": d.prefix, "--group": d.group}
	maps.Copy(settings, defaultFlags)
	for _, flag := range slices.Concat(d.flags, flags) {
		name, value, _ := strings.Cut(flag, "=")
		settings[name] = value
	}
	var args []string
	for name, value := range settings {
		if value != "" { // "--name=" takes a default away
			args = append(args, name+"="+value)
		}
	}
	p, err := binary.StartProcessorWithEnv(d.env, args...)
	must(d.t, err)
	d.processors = append(d.processors, p)
	return p
}

// start starts a processor and waits until it is ready.
func (d *deployment) start(flags ...string) *testbed.Processor {
	d.t.Helper()
	p := d.launch(flags...)
	must(d.t, p.AwaitReady(d.t.Context(), patience))
	return p
}

// stop sends SIGTERM and demands exit status 0.
func (d *deployment) stop(p *testbed.Processor) {
	d.t.Helper()
	must(d.t, p.Stop(patience))
}

// requireRefusal starts a processor that must fail, saying all the words.
func (d *deployment) requireRefusal(flags []string, words ...string) {
	d.t.Helper()
	d.requireFailure(d.launch(flags...), words...)
}

// requireFailure waits for the processor to exit, and demands status 1 and all the words.
func (d *deployment) requireFailure(p *testbed.Processor, words ...string) {
	d.t.Helper()
	if err := p.Wait(d.context()); !p.Exited() {
		d.t.Fatalf("want a refusal that says %q: %v", words, err)
	}
	if p.ExitCode() != 1 {
		d.t.Errorf("the exit status is %d, want 1", p.ExitCode())
	}
	must(d.t, says(p.Output(), words...))
}

// cli runs a command against this deployment's topics, and demands exit status 0.
func (d *deployment) cli(args ...string) string {
	d.t.Helper()
	return d.cliExactly(append(args, "--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix)...)
}

func (d *deployment) cliExactly(args ...string) string {
	d.t.Helper()
	result, err := binary.Run(d.context(), "", args...)
	must(d.t, err)
	if result.ExitCode != 0 {
		d.t.Fatalf("eep-stream %s exits with %d:\n%s", strings.Join(args, " "), result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

// awaitLog waits for one line of the processor's log that says all the words.
func (d *deployment) awaitLog(p *testbed.Processor, words ...string) {
	d.t.Helper()
	await(d.t, func() error { return logSays(p, words...) })
}

func logSays(p *testbed.Processor, words ...string) error {
	for line := range strings.Lines(p.Output()) {
		if says(line, words...) == nil {
			return nil
		}
	}
	return fmt.Errorf("no line of the log says %q", words)
}

func (d *deployment) metric(p *testbed.Processor, name string, labels ...string) float64 {
	d.t.Helper()
	metrics, err := p.Metrics()
	must(d.t, err)
	return metrics.Sum(name, labels...)
}

func (d *deployment) awaitMetric(p *testbed.Processor, want float64, name string, labels ...string) {
	d.t.Helper()
	await(d.t, func() error {
		if got := d.metric(p, name, labels...); got != want {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

// awaitStatusesApplied waits until each running processor counts as many subscriptions in each phase as the
// status topic has. A test can read a status before the processor that wrote it has read it back.
func (d *deployment) awaitStatusesApplied() {
	d.t.Helper()
	await(d.t, func() error {
		latest := map[string][]byte{}
		for _, record := range d.readAll(d.topic("status")) {
			latest[string(record.Key)] = record.Value
		}
		want := map[state.Phase]float64{}
		for _, value := range latest {
			if value != nil {
				var status state.Status
				must(d.t, json.Unmarshal(value, &status))
				want[status.Status]++
			}
		}
		for _, p := range d.processors {
			if p.Exited() {
				continue
			}
			metrics, err := p.Metrics()
			must(d.t, err)
			for _, phase := range []state.Phase{state.PendingVerification, state.Active, state.Paused, state.Rejected, state.Expired} {
				if got := metrics.Sum("eep_subscriptions", fmt.Sprintf("status=%q", phase)); got != want[phase] {
					return fmt.Errorf("a processor counts %v %s subscriptions, want %v", got, phase, want[phase])
				}
			}
		}
		return nil
	})
}

// awaitShared waits until the processors own all partitions between them, in shares that differ by one at most.
func (d *deployment) awaitShared(processors ...*testbed.Processor) {
	d.t.Helper()
	await(d.t, func() error {
		var shares []int32
		var total int32
		for _, p := range processors {
			share := int32(d.metric(p, "eep_partitions_owned"))
			shares, total = append(shares, share), total+share
		}
		if total != d.partitions || slices.Max(shares)-slices.Min(shares) > 1 {
			return fmt.Errorf("the processors own %v of %d partitions", shares, d.partitions)
		}
		return nil
	})
}

// says returns an error unless the text has all the words, in any letter case.
func says(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			return fmt.Errorf("%q is missing from:\n%s", word, text)
		}
	}
	return nil
}
