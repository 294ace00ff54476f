package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	eventsTopic = "eep.events"
	partitions  = 4
)

// processorFlags make retries quick, and keep a slow machine from causing a timeout or a pause.
var processorFlags = []string{
	"--allow-network=127.0.0.1/32", "--retry-schedule=300ms", "--pause-after-failures=100000", "--delivery-timeout=5m",
}

// deployment is one test's broker and the processors that run on it now.
type deployment struct {
	t          *testing.T
	broker     *testbed.Broker
	client     *kgo.Client
	processors []*processor
}

// deploy starts an embedded broker and creates the events topic.
func deploy(t *testing.T, opts ...kfake.Opt) *deployment {
	t.Helper()
	broker, err := testbed.StartFake(opts...)
	must(t, err)
	t.Cleanup(broker.Close)
	d := &deployment{t: t, broker: broker}
	d.connect()
	_, err = kadm.NewClient(d.client).CreateTopic(bounded(t), partitions, 1, nil, eventsTopic)
	must(t, err)
	return d
}

func (d *deployment) connect() {
	d.t.Helper()
	client, err := d.broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	must(d.t, err)
	d.t.Cleanup(client.Close)
	d.client = client
}

// await is like the function await, but gives up as soon as a processor ends by itself.
func (d *deployment) await(check func() error) {
	d.t.Helper()
	await(d.t, func() error {
		d.t.Helper()
		for _, p := range d.processors {
			if p.Exited() {
				d.t.Fatalf("a %s processor has ended with status %d:\n%s", p.version, p.ExitCode(), p.Tail(5))
			}
		}
		return check()
	})
}

// cli runs a command of that version against the broker, and demands exit status 0.
func (d *deployment) cli(v *version, args ...string) string {
	d.t.Helper()
	return v.run(d.t, append(args, "--brokers="+d.broker.Seeds())...)
}

// cliAndWait is cli for the commands that wait for a processor's answer.
func (d *deployment) cliAndWait(v *version, args ...string) {
	d.t.Helper()
	d.cli(v, append(args, "--wait="+patience.String())...)
}

func (d *deployment) produce(records ...*kgo.Record) {
	d.t.Helper()
	must(d.t, d.client.ProduceSync(bounded(d.t), records...).FirstErr())
}

func eventRecord(partition int, eventType, id string) *kgo.Record {
	return &kgo.Record{
		Topic: eventsTopic, Partition: int32(partition),
		Value: fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"did:web:example.com","type":%q}`, id, eventType),
	}
}

// fields is a JSON object.
type fields map[string]any

func (f fields) json() []byte {
	text, err := json.Marshal(f)
	if err != nil {
		panic(err)
	}
	return text
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return value
}

func writeFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}
