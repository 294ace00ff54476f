package logio

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/event"
)

// anyReader is one of the four ways to read, at work on partition 0.
type anyReader struct {
	read    func() []string
	trouble func() Trouble
}

// inBackground runs a reader until the test ends, and collects its values.
func (c *cluster) inBackground(run func(context.Context, func(*event.Record) error)) func() []string {
	var (
		mu     sync.Mutex
		values []string
		tasks  sync.WaitGroup
	)
	c.t.Cleanup(tasks.Wait)
	tasks.Go(func() {
		run(c.t.Context(), func(r *event.Record) error {
			mu.Lock()
			defer mu.Unlock()
			values = append(values, string(r.Value))
			return nil
		})
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(values)
	}
}

var readers = map[string]func(*cluster, ...kgo.Opt) anyReader{
	"head": func(c *cluster, opts ...kgo.Opt) anyReader {
		r := c.consume(c.fetcher(4<<20, opts...), 0, At(0), true)
		return anyReader{r.read, r.Trouble}
	},
	"catch-up": func(c *cluster, opts ...kgo.Opt) anyReader {
		r := c.consume(c.fetcher(4<<20, opts...), 0, At(0), false)
		return anyReader{r.read, r.Trouble}
	},
	"tail": func(c *cluster, opts ...kgo.Opt) anyReader {
		tail := must(NewTail(c.proxied(opts...), "log", quiet))
		c.t.Cleanup(tail.Close)
		return anyReader{trouble: tail.Trouble, read: c.inBackground(func(ctx context.Context, visit func(*event.Record) error) {
			for wait := time.Duration(0); ctx.Err() == nil; wait = pollWait {
				_, err := tail.ReadToEnd(ctx, wait, func(records []event.Record) error {
					for i := range records {
						_ = visit(&records[i])
					}
					return nil
				})
				if err != nil && ctx.Err() == nil {
					c.t.Error(err)
					return
				}
			}
		})}
	},
	"scanner": func(c *cluster, opts ...kgo.Opt) anyReader {
		cl := must(kgo.NewClient(c.proxied(opts...)...))
		c.t.Cleanup(cl.Close)
		return anyReader{read: c.inBackground(func(ctx context.Context, visit func(*event.Record) error) {
			if err := NewScanner(cl, "log", 0, quiet).Scan(ctx, 0, 3, visit); err != nil && ctx.Err() == nil {
				c.t.Error(err)
			}
		})}
	},
}

// withEachReader gives each a cluster of two brokers, whose first leads a log of the batches a, b and c.
func withEachReader(t *testing.T, test func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader)) {
	t.Parallel()
	for name, start := range readers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2, 1)
			c.check(c.MoveTopicPartition("log", 0, 0))
			c.SetFollowers("log", 0, []int32{1})
			producer := c.plainProducer()
			for _, value := range []string{"a", "b", "c"} {
				c.produce(producer, value)
			}
			test(t, c, func(opts ...kgo.Opt) anyReader { return start(c, opts...) })
		})
	}
}

func TestABrokerWithoutTopicIDsIsAskedByName(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		known := must(Describe(t.Context(), c.client(), Topic{Name: "log"})).TopicID
		c.setEdit(func(_ int32, _ kmsg.Request, resp kmsg.Response) {
			if metadata, ok := resp.(*kmsg.MetadataResponse); ok && len(metadata.Topics) > 0 {
				metadata.Topics[0].TopicID = [16]byte{}
			}
		})
		awaitValues(t, start().read, "a", "b", "c")
		cl := must(kgo.NewClient(c.proxied()...))
		defer cl.Close()
		if _, err := Describe(t.Context(), cl, Topic{Name: "log", ID: known}); err != nil {
			t.Errorf("a topic whose id is no longer told: %v", err)
		}
	})
}

func TestABrokerThatCannotCheckEpochsCausesNoStallAndNoReplay(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(kmsg.Response){
		"the request is missing": func(resp kmsg.Response) {
			if versions, ok := resp.(*kmsg.ApiVersionsResponse); ok {
				versions.ApiKeys = slices.DeleteFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
					return k.ApiKey == int16(kmsg.OffsetForLeaderEpoch)
				})
			}
		},
		"the leader has no epoch": func(resp kmsg.Response) {
			switch resp := resp.(type) {
			case *kmsg.MetadataResponse:
				for _, topic := range resp.Topics {
					topic.Partitions[0].LeaderEpoch = -1
				}
			case *kmsg.OffsetForLeaderEpochResponse:
				resp.Topics[0].Partitions[0] = kmsg.OffsetForLeaderEpochResponseTopicPartition{}
			}
		},
		"the answer has no epoch": func(resp kmsg.Response) {
			if epochs, ok := resp.(*kmsg.OffsetForLeaderEpochResponse); ok {
				epochs.Topics[0].Partitions[0] = kmsg.OffsetForLeaderEpochResponseTopicPartition{LeaderEpoch: -1}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
				// After the first batch, the reader has to find the leader again, with an epoch that is not the leader's.
				fetches := 0
				c.check(c.MoveTopicPartition("log", 0, 1))
				c.setEdit(func(_ int32, _ kmsg.Request, resp kmsg.Response) {
					edit(resp)
					for _, answer := range answersIn(resp) {
						switch fetches++; fetches {
						case 1:
							answer.RecordBatches = answer.RecordBatches[:batchSize(answer.RecordBatches)]
						case 2:
							answer.ErrorCode = kerr.NotLeaderForPartition.Code
						}
					}
				})
				awaitValues(t, start().read, "a", "b", "c")
			})
		})
	}
}

func TestRecordsThatNeedAWaitAreWaitedFor(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		var refused atomic.Int64
		c.editFetches(func(_ int32, req *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if req.MaxWaitMillis <= 700 && len(answer.RecordBatches) > 0 {
				refused.Add(1)
				answer.RecordBatches = nil
			}
		})
		if awaitValues(t, start().read, "a", "b", "c"); refused.Load() > 5 {
			t.Errorf("%d fetches came to nothing", refused.Load())
		}
	})
}

// requireNoSpin lets the edit answer so many fetches, and fails if they came faster than one in 10 ms.
func requireNoSpin(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader, edit func(int32, *kmsg.FetchResponseTopicPartition)) anyReader {
	const enough = 8
	var fetches atomic.Int64
	c.editFetches(func(node int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
		fetches.Add(1)
		edit(node, answer)
	})
	began, r := time.Now(), start()
	eventually(t, "it has tried for a while", func() bool { return fetches.Load() >= enough })
	if took := time.Since(began); took < enough*10*time.Millisecond {
		t.Errorf("%d fetches in %s", enough, took)
	}
	return r
}

func TestABrokerThatSendsNothingIsNamedAndNotAskedInALoop(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		r := requireNoSpin(t, c, start, func(_ int32, answer *kmsg.FetchResponseTopicPartition) { answer.RecordBatches = nil })
		if r.trouble != nil && !errors.Is(r.trouble().Err, errNoRecords) {
			t.Errorf("the trouble is %+v", r.trouble())
		}
		c.setEdit(nil)
		awaitValues(t, r.read, "a", "b", "c")
	})
}

func TestABrokerThatDoesNotWaitAtTheEndIsNotAskedInALoop(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"head", "catch-up", "tail"} {
		c := newCluster(t, 1, 1)
		c.before = func(req kmsg.Request) {
			if fetch, ok := req.(*kmsg.FetchRequest); ok {
				fetch.MaxWaitMillis, fetch.SessionEpoch = 0, noSession
			}
		}
		requireNoSpin(t, c, func(...kgo.Opt) anyReader { return readers[name](c) }, func(int32, *kmsg.FetchResponseTopicPartition) {})
	}
}

func TestAPreferredReplicaIsFollowed(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		var toldRack atomic.Bool
		c.editFetches(func(node int32, req *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if node == 0 {
				toldRack.Store(req.Rack == "east")
				answer.PreferredReadReplica, answer.RecordBatches = 1, nil
			}
		})
		awaitValues(t, start(kgo.Rack("east")).read, "a", "b", "c")
		if isTail := t.Name() == "TestAPreferredReplicaIsFollowed/tail"; toldRack.Load() == isTail {
			t.Errorf("the leader was told the rack: %t", toldRack.Load())
		}
	})
}

func TestAReplicaThatLacksTheOffsetIsLeftAndCausesNoGap(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		c.editFetches(func(node int32, req *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if node == 1 {
				answer.ErrorCode, answer.RecordBatches = kerr.OffsetOutOfRange.Code, nil
			} else if req.Rack != "" {
				answer.PreferredReadReplica, answer.RecordBatches = 1, nil
			}
		})
		awaitValues(t, start(kgo.Rack("east")).read, "a", "b", "c")
	})
}

func TestAFollowerThatLagsIsNotTakenForTheEnd(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		lagging := true
		c.editFetches(func(node int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if node == 0 {
				answer.PreferredReadReplica, answer.RecordBatches = 1, nil
			} else if lagging {
				answer.RecordBatches = answer.RecordBatches[:batchSize(answer.RecordBatches)]
				answer.HighWatermark, answer.LastStableOffset, lagging = 1, 1, false
			}
		})
		awaitValues(t, start().read, "a", "b", "c")
	})
}

func TestBrokersThatNameEachOtherAreNotAskedInALoop(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		r := requireNoSpin(t, c, start, func(node int32, answer *kmsg.FetchResponseTopicPartition) {
			answer.PreferredReadReplica, answer.RecordBatches = 1-node, nil
		})
		if r.trouble != nil && !errors.Is(r.trouble().Err, errRedirected) {
			t.Errorf("the trouble is %+v", r.trouble())
		}
	})
}

// damage flips a bit in the batch at offset 1, and reports whether the answer has that.
func damage(answer *kmsg.FetchResponseTopicPartition) bool {
	for rest := answer.RecordBatches; len(rest) > 0; rest = rest[batchSize(rest):] {
		if int64At(rest, 0) == 1 {
			rest[batchSize(rest)-1] ^= 1
			return true
		}
	}
	return false
}

func TestACorruptBatchIsFetchedAgainAndNamedUntilItIsWhole(t *testing.T) {
	withEachReader(t, func(t *testing.T, c *cluster, start func(...kgo.Opt) anyReader) {
		var damaged atomic.Int64
		c.editFetches(func(_ int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if (t.Name() != "TestACorruptBatchIsFetchedAgainAndNamedUntilItIsWhole/scanner" || damaged.Load() < 3) && damage(answer) {
				damaged.Add(1)
			}
		})
		r := start()
		eventually(t, "it has been fetched three times", func() bool { return damaged.Load() >= 3 })
		if r.trouble != nil {
			if trouble := r.trouble(); !errors.Is(trouble.Err, ErrCorrupt) || trouble.Since.IsZero() || !slices.Equal(r.read(), []string{"a"}) {
				t.Errorf("it has read %q, and the trouble is %+v", r.read(), trouble)
			}
		}
		c.setEdit(nil)
		awaitValues(t, r.read, "a", "b", "c")
		eventually(t, "the trouble is over", func() bool { return r.trouble == nil || r.trouble().Err == nil })
	})
}

func TestAScanEndsAtABatchThatStaysCorruptOnlyIfItNeedsIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	producer := c.plainProducer()
	c.produce(producer, "a")
	c.produce(producer, "b")
	c.editFetches(func(_ int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) { damage(answer) })
	cl := must(kgo.NewClient(c.proxied()...))
	defer cl.Close()
	for to, want := range map[int64]error{1: nil, 2: ErrCorrupt} {
		visits := 0
		err := NewScanner(cl, "log", 0, quiet).Scan(t.Context(), 0, to, func(*event.Record) error { visits++; return nil })
		if !errors.Is(err, want) || visits != 1 {
			t.Errorf("up to %d: %d visits and the error %v", to, visits, err)
		}
	}
}
