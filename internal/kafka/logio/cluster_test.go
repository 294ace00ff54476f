package logio

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// cluster is an embedded cluster with the topic "log". Readers reach it through a proxy, which can edit its answers.
type cluster struct {
	*kfake.Cluster
	t testing.TB

	connections atomic.Int64
	// editing is held while edit runs.
	editing sync.Mutex
	edit    func(node int32, req kmsg.Request, resp kmsg.Response)
	// before may change or delay a request.
	before func(req kmsg.Request)
}

func newCluster(t testing.TB, brokers int, partitions int32) *cluster {
	c := must(kfake.NewCluster(kfake.NumBrokers(brokers), kfake.SeedTopics(partitions, "log"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": "100000000"})))
	t.Cleanup(c.Close)
	return &cluster{Cluster: c, t: t}
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	cl := must(kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic("log"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(50<<20), kgo.DisableClientMetrics())...))
	c.t.Cleanup(cl.Close)
	return cl
}

func (c *cluster) plainProducer() *kgo.Client {
	return c.client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
}

func (c *cluster) produce(cl *kgo.Client, values ...string) {
	c.t.Helper()
	c.produceTo(cl, 0, values...)
}

func (c *cluster) produceTo(cl *kgo.Client, partition int32, values ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{
			Partition: partition, Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "length", Value: fmt.Append(nil, len(value))}},
		})
	}
	c.check(cl.ProduceSync(context.Background(), records...).FirstErr())
}

func (c *cluster) setEdit(edit func(node int32, req kmsg.Request, resp kmsg.Response)) {
	c.editing.Lock()
	defer c.editing.Unlock()
	c.edit = edit
}

// editFetches edits each partition's answer.
func (c *cluster) editFetches(edit func(node int32, req *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition)) {
	c.setEdit(func(node int32, req kmsg.Request, resp kmsg.Response) {
		for _, answer := range answersIn(resp) {
			edit(node, req.(*kmsg.FetchRequest), answer)
		}
	})
}

func answersIn(resp kmsg.Response) (answers []*kmsg.FetchResponseTopicPartition) {
	if fetch, ok := resp.(*kmsg.FetchResponse); ok {
		for _, t := range fetch.Topics {
			for i := range t.Partitions {
				answers = append(answers, &t.Partitions[i])
			}
		}
	}
	return answers
}

// proxied returns the options of a client that goes through the proxy.
func (c *cluster) proxied(opts ...kgo.Opt) []kgo.Opt {
	addresses := c.ListenAddrs()
	return append(opts, kgo.SeedBrokers(addresses...), kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			node := slices.Index(addresses, address)
			if node < 0 {
				return nil, fmt.Errorf("%s is no broker of this test", address)
			}
			broker, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			ours, theirs := net.Pipe()
			go c.relay(int32(node), ours, broker)
			return theirs, nil
		}))
}

func readFrame(conn net.Conn) []byte {
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil
	}
	frame := make([]byte, binary.BigEndian.Uint32(size[:]))
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil
	}
	return frame
}

func framed(frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

func (c *cluster) relay(node int32, client, broker net.Conn) {
	c.connections.Add(1)
	defer c.connections.Add(-1)
	defer client.Close()
	defer broker.Close()
	requests := make(chan []byte, 2000)
	go func() {
		defer close(requests)
		defer broker.Close()
		for frame := readFrame(client); frame != nil; frame = readFrame(client) {
			requests <- frame
		}
	}()
	for frame := range requests {
		in := kbin.Reader{Src: frame}
		req := kmsg.RequestForKey(in.Int16())
		req.SetVersion(in.Int16())
		in.Int32()
		if in.NullableString(); req.IsFlexible() {
			kmsg.SkipTags(&in)
		}
		_ = req.ReadFrom(in.Src)
		if c.before != nil {
			c.before(req)
			frame = req.AppendTo(slices.Clone(frame[:len(frame)-len(in.Src)]))
		}
		_, _ = broker.Write(framed(frame))
		if frame = readFrame(broker); frame == nil {
			return
		}
		resp, front := req.ResponseKind(), 4
		if req.IsFlexible() && req.Key() != int16(kmsg.ApiVersions) {
			front++
		}
		c.editing.Lock()
		if c.edit != nil && resp.ReadFrom(frame[front:]) == nil {
			c.edit(node, req, resp)
			frame = resp.AppendTo(slices.Clone(frame[:front]))
		}
		c.editing.Unlock()
		_, _ = client.Write(framed(frame))
	}
}
