package devbroker

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const topic = "notes"

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// use runs work against a broker on dir, and stops the broker cleanly.
func use(t *testing.T, dir string, work func(*Broker)) {
	t.Helper()
	broker, err := Start(t.Context(), "127.0.0.1:0", dir, quiet)
	must(t, err)
	defer broker.Close()
	work(broker)
}

func connect(t *testing.T, b *Broker, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(b.Address()), kgo.DisableClientMetrics())...)
	must(t, err)
	t.Cleanup(cl.Close)
	return cl
}

func createTopic(t *testing.T, b *Broker) {
	t.Helper()
	_, err := kadm.NewClient(connect(t, b)).CreateTopic(t.Context(), 1, -1, map[string]*string{"cleanup.policy": new("compact")}, topic)
	must(t, err)
}

// write produces each key=value in a batch of its own.
func write(t *testing.T, cl *kgo.Client, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		must(t, cl.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
	}
}

// expect reads the committed records up to the last one wanted.
func expect(t *testing.T, b *Broker, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	cl := connect(t, b, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))
	defer cl.Close()
	var got []string
	for !slices.Contains(got, want[len(want)-1]) && ctx.Err() == nil {
		cl.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Key)+"="+string(r.Value)) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

// copyOf an idle broker's folder is what a kill would leave.
func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "data")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestRecordsSurviveARestartAndAKillAndAreCompacted(t *testing.T) {
	dir, killed := filepath.Join(t.TempDir(), "new", "data"), ""
	use(t, dir, func(b *Broker) {
		createTopic(t, b)
		write(t, connect(t, b), "a=1", "a=2", "b=1")
		killed = copyOf(t, dir)
	})
	for _, dir := range []string{dir, killed} {
		use(t, dir, func(b *Broker) {
			expect(t, b, "a=2", "b=1")
			write(t, connect(t, b), "b=2", "c=1")
			b.compact()
			expect(t, b, "a=2", "b=2", "c=1")
		})
	}
}

func TestAKillDuringCompactionLosesNothing(t *testing.T) {
	dir, killed := t.TempDir(), ""
	use(t, dir, func(b *Broker) {
		createTopic(t, b)
		write(t, connect(t, b), "a=1", "b=1")
		must(t, b.folder.prepareUndo())
		killed = copyOf(t, dir)
		must(t, b.folder.discardUndo())
	})
	must(t, os.RemoveAll(filepath.Join(killed, brokerDir, "partitions", topic+"-0")))
	use(t, killed, func(b *Broker) { expect(t, b, "a=1", "b=1") })
}

func TestAKillDuringATransactionHidesOnlyThatTransaction(t *testing.T) {
	begin := func(b *Broker, pair string) *kgo.Client {
		cl := connect(t, b, kgo.TransactionalID("registrar"))
		must(t, cl.BeginTransaction())
		write(t, cl, pair)
		return cl
	}
	dir, killed := t.TempDir(), ""
	use(t, dir, func(b *Broker) {
		createTopic(t, b)
		must(t, begin(b, "a=1").EndTransaction(t.Context(), kgo.TryCommit))
		begin(b, "cut=1")
		killed = copyOf(t, dir)
	})
	var killedAgain string
	use(t, killed, func(b *Broker) {
		must(t, begin(b, "b=1").EndTransaction(t.Context(), kgo.TryCommit))
		expect(t, b, "a=1", "b=1")
		killedAgain = copyOf(t, killed)
	})
	use(t, killedAgain, func(b *Broker) { expect(t, b, "a=1", "b=1") })
}

func TestAFolderOfFormat1Opens(t *testing.T) {
	use(t, copyOf(t, "testdata/format1"), func(b *Broker) {
		write(t, connect(t, b), "c=1")
		expect(t, b, "a=1", "b=1", "c=1")
	})
}

func TestRefusals(t *testing.T) {
	refused := func(address, dir, words string) {
		t.Helper()
		broker, err := Start(t.Context(), address, dir, quiet)
		if err == nil {
			broker.Close()
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	dir, other := t.TempDir(), t.TempDir()
	use(t, dir, func(b *Broker) {
		refused("127.0.0.1:0", dir, "another `eep-stream dev` is using")
		refused(b.Address(), other, "--kafka-listen")
	})

	must(t, os.WriteFile(filepath.Join(other, formatFile), []byte("eep-stream data folder, format 2\n"), 0o600))
	refused("127.0.0.1:0", other, "format 2")

	must(t, os.Remove(filepath.Join(dir, formatFile)))
	refused("127.0.0.1:0", dir, "was not made by")
}

func TestAgeRemovesNoStateAndResetsNoOffset(t *testing.T) {
	const expiring = "expiring"
	lastYear := time.Now().AddDate(-1, 0, 0)
	produce := func(b *Broker, topic string) int64 {
		record := &kgo.Record{Topic: topic, Key: []byte("a"), Value: []byte("1"), Timestamp: lastYear}
		must(t, connect(t, b).ProduceSync(t.Context(), record).FirstErr())
		return record.Offset
	}
	dir := t.TempDir()
	use(t, dir, func(b *Broker) {
		createTopic(t, b)
		_, err := kadm.NewClient(connect(t, b)).CreateTopic(t.Context(), 1, -1, map[string]*string{"retention.ms": new("60000")}, expiring)
		must(t, err)
		produce(b, topic)
		produce(b, expiring)
	})
	use(t, dir, func(*Broker) {})
	use(t, dir, func(b *Broker) {
		expect(t, b, "a=1")
		if offset := produce(b, expiring); offset == 0 {
			t.Error("a partition emptied by retention starts again at offset 0")
		}
	})
}
