package devbroker

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func createLog(t *testing.T, b *Broker, settings map[string]*string) {
	t.Helper()
	_, err := kadm.NewClient(connect(t, b)).CreateTopic(t.Context(), 1, -1, settings, topic)
	must(t, err)
}

func partitionDir(dir string) string { return filepath.Join(dir, brokerDir, "partitions", topic+"-0") }

func segmentsOf(t *testing.T, dir string) []segment {
	t.Helper()
	segments, err := listSegments(partitionDir(dir))
	must(t, err)
	return segments
}

func prepare(t *testing.T, dir string, limit int) {
	t.Helper()
	f, err := openFolder(dir)
	must(t, err)
	defer f.close()
	must(t, f.prepareLoad(limit))
}

// writeMixed interleaves plain records with two producers' transactions, and returns what a reader may see.
func writeMixed(t *testing.T, b *Broker) (committed []string) {
	t.Helper()
	random, plain := rand.New(rand.NewPCG(1, 2)), connect(t, b, kgo.ProducerLinger(0))
	producers := []*kgo.Client{
		connect(t, b, kgo.TransactionalID("a"), kgo.ProducerLinger(0)), connect(t, b, kgo.TransactionalID("b"), kgo.ProducerLinger(0)),
	}
	for round := range 8 {
		commit := []bool{random.IntN(2) == 0, round%2 == 0}
		for _, cl := range producers {
			must(t, cl.BeginTransaction())
		}
		for i := range 4 {
			pair := fmt.Sprintf("%d.%d=x", round, i)
			if write(t, producers[i%2], pair); commit[i%2] {
				committed = append(committed, pair)
			}
		}
		for i, cl := range producers {
			must(t, cl.EndTransaction(t.Context(), kgo.TransactionEndTry(commit[i])))
		}
		committed = append(committed, fmt.Sprintf("%d=plain", round))
		write(t, plain, committed[len(committed)-1])
	}
	return committed
}

func TestSmallSegmentsAndOurSnapshotLoseAndRevealNothing(t *testing.T) {
	const limit = 300
	var (
		stopped, killed = t.TempDir(), ""
		committed       []string
	)
	use(t, stopped, func(b *Broker) {
		createLog(t, b, nil)
		committed = writeMixed(t, b)
		killed = copyOf(t, stopped)
	})

	// The kill came in the middle of a write.
	data := segmentsOf(t, killed)[0].dataFile(partitionDir(killed))
	whole, err := os.ReadFile(data)
	must(t, err)
	must(t, os.WriteFile(data, append(whole, whole[:30]...), 0o600))

	var snapshots []*snapshot
	for _, dir := range []string{stopped, killed} {
		prepare(t, dir, limit)
		segments := segmentsOf(t, dir)
		for _, s := range segments {
			if s.Size > limit {
				t.Errorf("segment %d has %d bytes", s.Base, s.Size)
			}
		}
		s := currentSnapshot(partitionDir(dir), segments)
		if s == nil {
			t.Fatal("no current snapshot")
		}
		snapshots = append(snapshots, s)
		s.CreatedAt = snapshots[0].CreatedAt
		use(t, dir, func(b *Broker) {
			write(t, connect(t, b), "last=1")
			expect(t, b, append(committed, "last=1")...)
		})
	}
	if !reflect.DeepEqual(snapshots[0], snapshots[1]) {
		t.Errorf("kfake saved %+v, but the replay gives %+v", snapshots[0], snapshots[1])
	}
}

// writeOneLargeSegment writes ten batches, of which three fit in segmentBytes.
func writeOneLargeSegment(t *testing.T, b *Broker) (pairs []string) {
	t.Helper()
	createLog(t, b, map[string]*string{"segment.bytes": new("1073741824")})
	for i := range 10 {
		pairs = append(pairs, strconv.Itoa(i)+"="+strings.Repeat("x", segmentBytes/4))
	}
	write(t, connect(t, b, kgo.ProducerBatchCompression(kgo.NoCompression())), pairs...)
	return pairs
}

func TestStartSplitsLargeSegmentsAndKfakeTrustsTheResult(t *testing.T) {
	dir := t.TempDir()
	var pairs []string
	use(t, dir, func(b *Broker) {
		pairs = writeOneLargeSegment(t, b)
		// Only a snapshot remembers this.
		var deleted kadm.Offsets
		deleted.AddOffset(topic, 0, 1, -1)
		_, err := kadm.NewClient(connect(t, b)).DeleteRecords(t.Context(), deleted)
		must(t, err)
	})
	use(t, dir, func(b *Broker) { expect(t, b, pairs[1:]...) })
	if segments := segmentsOf(t, dir); len(segments) != 4 {
		t.Errorf("the segments are %v", segments)
	}
}

func TestASplitThatFailsIsUndone(t *testing.T) {
	dir := t.TempDir()
	var pairs []string
	use(t, dir, func(b *Broker) { pairs = writeOneLargeSegment(t, b) })
	// The first piece has replaced the segment by the time that the second cannot be written.
	must(t, os.Mkdir(segment{Base: 3}.dataFile(partitionDir(dir))+".tmp", 0o700))

	use(t, dir, func(b *Broker) { expect(t, b, pairs...) })
	if segments := segmentsOf(t, dir); len(segments) != 1 {
		t.Errorf("the segments are %v", segments)
	}
}
