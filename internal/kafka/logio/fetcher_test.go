package logio

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

var quiet = slog.New(slog.DiscardHandler)

func (c *cluster) fetcher(budget int64, opts ...kgo.Opt) *Fetcher {
	opts = c.proxied(opts...)
	cl := must(kgo.NewClient(opts...))
	f := must(NewFetcher(FetcherConfig{Client: cl, Options: opts, Budget: budget, EventBytes: 8 << 20}))
	c.t.Cleanup(func() {
		f.Close()
		cl.Close()
		if f.Held() != 0 || f.behind != 0 || f.reserved != 0 {
			c.t.Errorf("at the end %d bytes are held and %d reserved, and %d cursors are behind", f.Held(), f.reserved, f.behind)
		}
	})
	return f
}

// consumer drives a cursor as a worker does.
type consumer struct {
	*Cursor
	signal  chan struct{}
	fetched atomic.Int64

	mu      sync.Mutex
	values  []string
	fetches []Fetch
	err     error
}

func (c *cluster) open(f *Fetcher, partition int32) *consumer {
	r := &consumer{signal: make(chan struct{}, 1)}
	r.Cursor = f.Open(CursorConfig{
		Topic: Topic{Name: "log"}, Partition: partition, Log: quiet, Count: func(n int) { r.fetched.Add(int64(n)) },
		Wake: func() {
			select {
			case r.signal <- struct{}{}:
			default:
			}
		},
	})
	c.t.Cleanup(r.Close)
	return r
}

// consume reads from that point on until the test ends, as a head reader or by asking for each fetch.
func (c *cluster) consume(f *Fetcher, partition int32, from ReadPoint, follow bool) *consumer {
	r := c.open(f, partition)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	c.t.Cleanup(func() { stop(); <-done })
	wait := func() {
		select {
		case <-r.signal:
		case <-ctx.Done():
		}
	}
	if follow {
		r.Follow(from)
	}
	go func() {
		defer close(done)
		for asked := follow; ctx.Err() == nil; {
			asked = asked || r.Ask(from.Offset)
			fetch, err := r.Take()
			if r.note(func() { r.err = err }); fetch == nil {
				wait()
				continue
			}
			r.note(func() { r.fetches = append(r.fetches, *fetch) })
			asked, from = follow, r.decode(ctx, fetch, wait)
		}
	}()
	return r
}

func (r *consumer) decode(ctx context.Context, f *Fetch, wait func()) ReadPoint {
	defer r.Finish()
	d := &r.Decoder
	for d.Start(f); d.More() && ctx.Err() == nil; {
		chunk, err := d.Next()
		if at := d.At(); err != nil {
			r.Refetch(at, err)
			return at
		}
		for _, record := range chunk.Records {
			r.Passed()
			r.note(func() { r.values = append(r.values, string(record.Value[:min(len(record.Value), 20)])) })
		}
		if d.Waiting() {
			wait()
		}
	}
	return f.Next
}

func (r *consumer) note(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *consumer) read() (values []string) {
	r.note(func() { values = slices.Clone(r.values) })
	return values
}

func (r *consumer) got() (fetches []Fetch) {
	r.note(func() { fetches = slices.Clone(r.fetches) })
	return fetches
}

func awaitValues(t testing.TB, read func() []string, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d values are read", len(want)), func() bool { return len(read()) >= len(want) })
	if got := read(); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func (r *consumer) polled() bool {
	r.f.mu.Lock()
	defer r.f.mu.Unlock()
	return r.want.place == polled && !r.trouble.Answered.IsZero()
}

func (c *cluster) idle(f *Fetcher, first, end int32) (all []*consumer) {
	for partition := first; partition < end; partition++ {
		all = append(all, c.consume(f, partition, At(0), true))
	}
	eventually(c.t, "all are in the poll", func() bool { return !slices.ContainsFunc(all, func(r *consumer) bool { return !r.polled() }) })
	return all
}

func partitionsIn(req *kmsg.FetchRequest) (n int) {
	for _, t := range req.Topics {
		n += len(t.Partitions)
	}
	return n
}

// stretchPolls makes every long poll last for ever, so that whatever waits one out fails the test.
func (c *cluster) stretchPolls() {
	c.before = func(req kmsg.Request) {
		if fetch, ok := req.(*kmsg.FetchRequest); ok && fetch.SessionEpoch > 0 && fetch.MaxWaitMillis == int32(pollWait.Milliseconds()) {
			fetch.MaxWaitMillis = 600_000
		}
	}
}

func TestIdlePartitionsShareAFewConnectionsAndAreNotNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 1000)
	all := c.idle(c.fetcher(64<<20), 0, 1000)
	var empty atomic.Int64
	c.setEdit(func(_ int32, req kmsg.Request, resp kmsg.Response) {
		if fetch, ok := req.(*kmsg.FetchRequest); ok && partitionsIn(fetch)+len(answersIn(resp)) == 0 {
			empty.Add(1)
		} else {
			empty.Store(0)
		}
	})
	eventually(t, "the polls name nothing", func() bool { return empty.Load() >= 3 })
	if n := c.connections.Load(); n > 18 {
		t.Errorf("%d connections are open", n)
	}
	before := all[1].Trouble()
	c.produceTo(c.plainProducer(), 777, "news")
	awaitValues(t, all[777].read, "news")
	eventually(t, "an idle partition counts as answered", func() bool { return all[1].Trouble().Answered.After(before.Answered) })
}

func TestNobodyWaitsOutTheLongPoll(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 4)
	c.stretchPolls()
	producer, f := c.plainProducer(), c.fetcher(64<<20, kgo.RequestTimeoutOverhead(10*time.Minute))
	c.produceTo(producer, 2, "old")
	idle := c.idle(f, 0, 2)

	awaitValues(t, c.consume(f, 2, At(0), false).read, "old")
	late := c.consume(f, 3, At(0), true)
	eventually(t, "the late one is answered", func() bool { return !late.Trouble().Answered.IsZero() })
	c.produceTo(producer, 3, "late")
	awaitValues(t, late.read, "late")

	eventually(t, "the late one gets into the poll, once that has had an answer", func() bool {
		c.produceTo(producer, 0, "news")
		return late.polled()
	})
	c.produceTo(producer, 1, "last")
	awaitValues(t, idle[1].read, "last")
}

func TestAskingSparinglyMakesOnlyThatFetchSmaller(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	var limit atomic.Int64
	c.before = func(req kmsg.Request) {
		if fetch, ok := req.(*kmsg.FetchRequest); ok && partitionsIn(fetch) > 0 {
			limit.Store(int64(fetch.Topics[0].Partitions[0].PartitionMaxBytes))
		}
	}
	c.produce(c.plainProducer(), "old")
	f := c.fetcher(16 << 20)
	r := c.open(f, 0)
	limitOf := func(ask func(int64) bool) int64 {
		if !ask(0) {
			t.Fatal("it did not ask")
		}
		var fetch *Fetch
		eventually(t, "the fetch has come", func() bool { fetch = must(r.Take()); return fetch != nil })
		if next := r.decode(t.Context(), fetch, func() { <-r.signal }); next.Offset != 1 {
			t.Fatalf("the fetch ends at %d", next.Offset)
		}
		return limit.Load()
	}
	before, sparing, after := limitOf(r.Ask), limitOf(r.AskSparingly), limitOf(r.Ask)
	if third := f.promptLimit() / 2 / 3; sparing != third || before <= sparing || after != before {
		t.Errorf("it asked for %d bytes, sparingly for %d, and then for %d; a third of its share is %d", before, sparing, after, third)
	}
	awaitValues(t, r.read, "old", "old", "old")
}

func TestCatchUpReadsShareRequests(t *testing.T) {
	t.Parallel()
	const partitions = 100
	c := newCluster(t, 1, partitions)
	var asked atomic.Bool
	var requests atomic.Int64
	c.before = func(req kmsg.Request) {
		if _, ok := req.(*kmsg.FetchRequest); ok {
			requests.Add(1)
			eventually(t, "all have asked", asked.Load)
		}
	}
	producer, f := c.plainProducer(), c.fetcher(64<<20)
	for partition := range int32(partitions) {
		c.produceTo(producer, partition, "old")
	}
	var all []*consumer
	for partition := range int32(partitions) {
		all = append(all, c.open(f, partition))
		all[partition].Ask(0)
	}
	eventually(t, "all have found their leader", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return !slices.ContainsFunc(all, func(r *consumer) bool { return r.want.place == away })
	})
	asked.Store(true)
	for _, r := range all {
		eventually(t, "each has its fetch", func() bool { return must(r.Take()) != nil })
	}
	if n := requests.Load(); n > 8 {
		t.Errorf("%d requests for %d partitions", n, partitions)
	}
}

// TestEveryBatchSizeFillsItsFetches plays a broker that, as Kafka does, cuts its answer at the limit.
func TestEveryBatchSizeFillsItsFetches(t *testing.T) {
	const goal = 1 << 20
	random := rand.New(rand.NewPCG(1, 1))
	for size := 1000; size < 8<<20; size += size / 9 {
		for spread, mostWaste := range map[int]float64{50: 1.06, 2: 1.25} {
			var sizes batchSizes
			var used, sent, fetches int
			draw := func() int { return size - random.IntN(size/spread) }
			for next := draw(); fetches < 200; fetches++ {
				f, limit, whole := new(Fetch), max(sizes.limit(goal), next), 0
				for ; whole+next <= limit; next = draw() {
					whole, f.count = whole+next, f.count+1
				}
				if limit-whole >= leaderEpochAt {
					f.nextBatch = next
				}
				f.batches = unusedBytes[:whole]
				sizes.learn(f)
				used, sent = used+whole, sent+limit
			}
			if used/fetches < goal*6/10 || float64(sent) > mostWaste*float64(used) {
				t.Errorf("batches of %d bytes less up to 1/%d: %d bytes a fetch, and %.2f times as many sent", size, spread, used/fetches, float64(sent)/float64(used))
			}
		}
	}
}

var unusedBytes = make([]byte, 16<<20)

func TestAHotPartitionAmongIdleOnesGetsLargeFetchesAndIsReadOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 256)
	producer, f := c.plainProducer(), c.fetcher(16<<20)
	const batches, batchBytes = 100, 140_000
	for range batches {
		c.produce(producer, strings.Repeat("x", batchBytes))
	}
	c.idle(f, 1, 256)
	hot := c.consume(f, 0, At(0), true)
	eventually(t, "all is read", func() bool { return len(hot.read()) == batches })
	if n, bytes := len(hot.got()), hot.fetched.Load(); n > batches*batchBytes/f.largestFetch()+2 || bytes > batches*batchBytes*101/100 {
		t.Errorf("%d fetches brought %d bytes", n, bytes)
	}
}

func TestLargeBatchesOnManyPartitionsStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const partitions, size = 12, 3 << 20
	c := newCluster(t, 1, partitions)
	producer, f := c.plainProducer(), c.fetcher(4<<20)
	var all []*consumer
	for partition := range int32(partitions) {
		c.produceTo(producer, partition, strings.Repeat("x", size))
	}
	for partition := range int32(partitions) {
		all = append(all, c.open(f, partition))
		all[partition].Follow(At(0))
	}
	for left := slices.Clone(all); len(left) > 0; {
		eventually(t, "one has its fetch", func() bool { return slices.ContainsFunc(left, func(r *consumer) bool { return r.ready.Load() }) })
		if len(left) == partitions {
			eventually(t, "another says that it waits for memory", func() bool {
				return slices.ContainsFunc(left, func(r *consumer) bool { return r.Trouble().WaitingForMemory && !r.Trouble().Since.IsZero() })
			})
		}
		// Each line can bring one batch before its size is known.
		if held := f.Held(); held > lineCount*2*size {
			t.Fatalf("%d bytes are held", held)
		}
		left = slices.DeleteFunc(left, func(r *consumer) bool {
			defer r.Finish()
			return must(r.Take()) != nil
		})
	}
}

func TestACursorThatYieldsLetsTheOthersReadAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 2)
	producer, f := c.plainProducer(), c.fetcher(4<<20)
	c.produce(producer, strings.Repeat("x", 3<<20))
	stuck := c.open(f, 0)
	stuck.Follow(At(0))
	eventually(t, "it has its fetch", func() bool { return must(stuck.Take()) != nil })
	c.produceTo(producer, 1, "other")
	other := c.consume(f, 1, At(0), true)
	eventually(t, "it is in the way", stuck.InTheWay)

	stuck.Yield(At(0))
	awaitValues(t, other.read, "other")
	var again *Fetch
	eventually(t, "it has its fetch again", func() bool { again = must(stuck.Take()); return again != nil })
	if records, err := decodeAll(t, &stuck.Decoder, again); len(records) != 1 || err != nil {
		t.Errorf("got %q and the error %v", records, err)
	}
}

func TestAbortedRecordsStayHiddenWhenAPollReachesItsLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	producer := c.client(kgo.TransactionalID("writer"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range 8 {
		c.check(producer.BeginTransaction())
		c.produce(producer, fmt.Sprintf("%-100000d", i))
		c.check(producer.EndTransaction(t.Context(), i%7 == 0))
	}
	c.check(producer.BeginTransaction())
	c.produce(producer, "still open")
	r := c.consume(c.fetcher(4<<20), 0, At(0), true)
	awaitValues(t, r.read, fmt.Sprintf("%-20d", 0), fmt.Sprintf("%-20d", 7))
	if trouble := r.Trouble(); trouble.StableEnd != 16 || trouble.End != 17 || trouble.Err != nil {
		t.Errorf("with a transaction open at 16: %+v", trouble)
	}
}

func TestThePollGoesOnWhateverBecomesOfItsSession(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*kmsg.FetchRequest, *kmsg.FetchResponse, int){
		"none is given": func(_ *kmsg.FetchRequest, resp *kmsg.FetchResponse, _ int) { resp.SessionID = 0 },
		"it is evicted": func(_ *kmsg.FetchRequest, resp *kmsg.FetchResponse, n int) {
			if n == 3 {
				resp.ErrorCode, resp.Topics = kerr.FetchSessionIDNotFound.Code, nil
			}
		},
		"each is refused": func(req *kmsg.FetchRequest, resp *kmsg.FetchResponse, _ int) {
			if req.SessionEpoch != noSession {
				resp.ErrorCode, resp.Topics = kerr.InvalidFetchSessionEpoch.Code, nil
			}
		},
		"an answer fails": func(_ *kmsg.FetchRequest, resp *kmsg.FetchResponse, n int) {
			if n == 3 {
				resp.ErrorCode, resp.Topics = kerr.UnknownServerError.Code, nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, n := newCluster(t, 1, 2), 0
			c.setEdit(func(_ int32, req kmsg.Request, resp kmsg.Response) {
				if fetch, ok := req.(*kmsg.FetchRequest); ok {
					n++
					edit(fetch, resp.(*kmsg.FetchResponse), n)
				}
			})
			producer, all := c.plainProducer(), c.idle(c.fetcher(4<<20), 0, 2)
			var want []string
			for i := range 5 {
				want = append(want, fmt.Sprint(i))
				for partition, r := range all {
					c.produceTo(producer, int32(partition), want[i])
					awaitValues(t, r.read, want...)
				}
			}
		})
	}
}

func TestEveryVersionOfFetchIsRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	producer := c.client(kgo.TransactionalID("writer"))
	for _, word := range []string{"aborted", "one"} {
		c.check(producer.BeginTransaction())
		c.produce(producer, word)
		c.check(producer.EndTransaction(t.Context(), word != "aborted"))
	}
	for version := int16(4); version <= lastVersion; version++ {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.Fetch), version)
		awaitValues(t, c.consume(c.fetcher(4<<20, kgo.MaxVersions(versions)), 0, At(0), true).read, "one")
	}
}

func TestACursorFollowsLeadersAndTellsRetentionTruncationAndANewTopicApart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	producer, f := c.client(kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond })), c.fetcher(4<<20)
	c.produce(producer, "a", "b", "c")
	c.check(c.DeleteRecords("log", 0, 2))
	r, past := c.consume(f, 0, At(1), true), c.consume(f, 1, At(9), true)
	want := []string{"c"}
	for node := range int32(3) {
		awaitValues(t, r.read, want...)
		c.check(c.MoveTopicPartition("log", 0, node))
		want = append(want, fmt.Sprint(node))
		c.produce(producer, fmt.Sprint(node))
	}
	awaitValues(t, r.read, want...)
	if first := r.got()[0]; !first.Removed || first.Next.Offset != 2 {
		t.Errorf("below the start: %+v", first)
	}
	eventually(t, "the one past the end is told", func() bool { return len(past.got()) > 0 })
	if first := past.got()[0]; !first.Truncated || first.Next.Offset != 0 {
		t.Errorf("past the end: %+v", first)
	}

	c.setEdit(func(_ int32, _ kmsg.Request, resp kmsg.Response) {
		if epochs, ok := resp.(*kmsg.OffsetForLeaderEpochResponse); ok {
			epochs.Topics[0].Partitions[0].EndOffset = 5
		}
	})
	c.check(c.MoveTopicPartition("log", 0, 0))
	eventually(t, "the new leader's cut is found", func() bool {
		return slices.ContainsFunc(r.got(), func(f Fetch) bool { return f.Truncated && f.From == 6 && f.Next.Offset == 5 })
	})

	c.check(c.DeleteTopic("log"))
	c.check(c.CreateTopic("log", 3, nil))
	eventually(t, "the new topic is refused", func() (refused bool) {
		r.note(func() { refused = strings.Contains(fmt.Sprint(r.err), "made again") })
		return refused
	})
}

type bytesHook struct{ read atomic.Int64 }

func (h *bytesHook) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e kgo.BrokerE2E) {
	h.read.Add(int64(e.BytesRead))
}

func TestTheClientsHooksCountTheBytesOfRecords(t *testing.T) {
	t.Parallel()
	c, hook := newCluster(t, 1, 1), new(bytesHook)
	c.produce(c.plainProducer(), strings.Repeat("x", 100_000))
	awaitValues(t, c.consume(c.fetcher(4<<20, kgo.WithHooks(hook)), 0, At(0), true).read, strings.Repeat("x", 20))
	if read := hook.read.Load(); read < 100_000 || read > 120_000 {
		t.Errorf("the hook counted %d bytes", read)
	}
}
