package logio

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// A chunk of only a marker can come with a wait for memory. While that chunk is refused, Next is not called again.
func TestMemoryThatADecoderWasGivenAndHasNotUsedIsInTheWay(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	producer := c.client(kgo.TransactionalID("writer"), kgo.ProducerBatchCompression(kgo.GzipCompression()))
	for range 2 {
		c.check(producer.BeginTransaction())
		c.produce(producer, strings.Repeat("x", 1000))
		c.check(producer.EndTransaction(t.Context(), kgo.TryCommit))
	}
	f := c.fetcher(4 << 20)
	other, stuck := claim{account: &f.decoding, wake: func() {}}, c.open(f, 0)
	defer other.shrink(0)
	other.reserve(f.limit)

	stuck.Follow(At(1))
	var fetch *Fetch
	eventually(t, "it has its fetch", func() bool { fetch = must(stuck.Take()); return fetch != nil })
	stuck.Decoder.Start(fetch)
	if chunk := must(stuck.Decoder.Next()); chunk.Done() || !stuck.Decoder.Waiting() {
		t.Fatalf("want the marker and a wait, got %+v", chunk)
	}
	if other.shrink(0); other.reserve(f.limit) {
		t.Fatal("the decoder was not given its memory")
	}
	if !stuck.InTheWay() {
		t.Error("another waits for its memory, and it is not in the way")
	}
	if stuck.Yield(At(1)); !other.reserve(f.limit) {
		t.Error("it has yielded, and the other still waits")
	}
}

func TestFetchesGoOnOverTLSWhenSASLIsRenewed(t *testing.T) {
	t.Parallel()
	certificates := must(testbed.NewCertificates(t.TempDir()))
	c := &cluster{t: t, Cluster: must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "log"),
		kfake.TLS(certificates.ServerTLS(tls.NoClientCert)), kfake.EnableSASL(), kfake.Superuser("PLAIN", "eep", "right"),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "1000"})))}
	t.Cleanup(c.Close)
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.DialTLSConfig(must(certificates.ClientTLS())),
		kgo.SASL(plain.Auth{User: "eep", Pass: "right"}.AsMechanism()),
	}
	producer, seen := c.client(opts...), new(connectionsHook)
	f := must(NewFetcher(FetcherConfig{Client: producer, Options: append(opts, kgo.WithHooks(seen))}))
	t.Cleanup(f.Close)

	r := c.consume(f, 0, At(0), true)
	var want []string
	eventually(t, "open connections have authenticated again", func() bool {
		want = append(want, fmt.Sprint(len(want)))
		c.produce(producer, want[len(want)-1])
		awaitValues(t, r.read, want...)
		return seen.renewals.Load() >= 3
	})
}

// connectionsHook counts the authentications beyond each connection's first.
type connectionsHook struct{ renewals atomic.Int64 }

func (h *connectionsHook) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	h.renewals.Add(-1)
}

func (h *connectionsHook) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if kmsg.Key(key) == kmsg.SASLAuthenticate {
		h.renewals.Add(1)
	}
}

func TestEachCommittedRecordIsReadOnceWhileLeadersMoveAndAnswersFail(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 6, 30
	c, faults, moves := newCluster(t, 3, partitions), rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, 4))
	c.setEdit(func(_ int32, _ kmsg.Request, resp kmsg.Response) {
		fetch, ok := resp.(*kmsg.FetchResponse)
		if !ok {
			return
		}
		switch answers := answersIn(resp); faults.IntN(16) {
		case 0:
			fetch.ErrorCode, fetch.Topics = kerr.FetchSessionIDNotFound.Code, nil
		case 1:
			// This is how a quota looks.
			fetch.Topics = nil
		case 2:
			for _, answer := range answers {
				answer.ErrorCode, answer.RecordBatches = kerr.FencedLeaderEpoch.Code, nil
			}
		case 3, 4:
			for _, answer := range answers {
				answer.RecordBatches = answer.RecordBatches[:min(len(answer.RecordBatches), batchSize(answer.RecordBatches)+20)]
			}
		}
	})
	producer := c.client(kgo.TransactionalID("writer"), kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	f := c.fetcher(4 << 20)
	var all []*consumer
	for partition := range int32(partitions) {
		all = append(all, c.consume(f, partition, At(0), true), c.consume(f, partition, At(0), false))
	}
	var want [partitions][]string
	for round := range rounds {
		commit := round%3 != 1
		c.check(producer.BeginTransaction())
		for partition := range int32(partitions) {
			value := fmt.Sprintf("%-1000s", fmt.Sprint(partition, round))
			if c.produceTo(producer, partition, value); commit {
				want[partition] = append(want[partition], value[:20])
			}
		}
		c.check(producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		c.check(c.MoveTopicPartition("log", moves.Int32N(partitions), moves.Int32N(3)))
	}
	for i, r := range all {
		awaitValues(t, r.read, want[i/2]...)
	}
}
