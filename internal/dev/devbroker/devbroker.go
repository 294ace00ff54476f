// Package devbroker is the Kafka-protocol broker inside `eep-stream dev`: franz-go's kfake, with a data folder
// that survives a restart or a kill.
package devbroker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// compactionInterval is long because kfake ignores min.compaction.lag.ms.
const compactionInterval = 10 * time.Minute

// Broker is a running broker.
type Broker struct {
	address string
	cluster *kfake.Cluster
	folder  *folder
	log     *slog.Logger

	stopping  chan struct{}
	compactor sync.WaitGroup
}

// Start opens or makes the data folder and serves Kafka's protocol at address until Close.
func Start(ctx context.Context, address, dataDir string, log *slog.Logger) (*Broker, error) {
	folder, err := openFolder(dataDir)
	if err != nil {
		return nil, err
	}
	bound, err := net.Listen("tcp", address)
	if err != nil {
		folder.close()
		return nil, fmt.Errorf("the embedded broker cannot listen (choose another address with --kafka-listen): %w", err)
	}
	if err := folder.prepareLoad(segmentBytes); err != nil {
		log.Warn("the embedded broker may need as much memory as its data folder is large", "error", err)
		if err := folder.undoCompaction(); err != nil {
			_ = bound.Close()
			folder.close()
			return nil, err
		}
	}
	listener := advertisedListener{bound}
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }),
		kfake.DataDir(folder.entry(brokerDir)),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.WithLogger(brokerLog{log}),
		kfake.BrokerConfigs(map[string]string{
			// Compaction is driven from here: kfake's own timer does not start on a folder that it has loaded.
			"log.cleaner.backoff.ms": "3000000000000",
			// Unlike Kafka, kfake applies the default retention to compacted topics too.
			"log.retention.ms":  "-1",
			"log.segment.bytes": strconv.Itoa(segmentBytes),
		}),
	)
	if err != nil {
		_ = bound.Close()
		folder.close()
		return nil, fmt.Errorf("the embedded broker cannot load %s (remove it to start afresh): %w", dataDir, err)
	}
	b := &Broker{address: listener.Addr().String(), cluster: cluster, folder: folder, log: log, stopping: make(chan struct{})}
	if err := eachPartition(context.WithoutCancel(ctx), b.address, abortIfCut); err != nil {
		b.Close()
		return nil, fmt.Errorf("recovering %s: %w", dataDir, err)
	}
	b.compact()
	b.compactor.Go(b.compactAtIntervals)
	return b, nil
}

// Address returns the HOST:PORT that clients connect to.
func (b *Broker) Address() string { return b.address }

// Close saves the broker's state and releases the folder.
func (b *Broker) Close() {
	close(b.stopping)
	b.compactor.Wait()
	b.cluster.Close()
	b.folder.close()
}

func (b *Broker) compactAtIntervals() {
	ticker := time.NewTicker(compactionInterval)
	defer ticker.Stop()
	for {
		select {
		case <-b.stopping:
			return
		case <-ticker.C:
			b.compact()
		}
	}
}

// compact also applies retention.
func (b *Broker) compact() {
	err := b.folder.prepareUndo()
	if errors.Is(err, fs.ErrNotExist) {
		return // nothing is stored yet
	}
	if err == nil {
		b.cluster.Compact()
		err = errors.Join(b.folder.discardUndo(), eachPartition(context.Background(), b.address, anchorIfEmptied))
	}
	if err != nil {
		b.log.Warn("the embedded broker cannot compact its data folder", "error", err)
	}
}

// advertisedListener gives kfake, which tells clients to connect to its listener's address, one that they can dial.
type advertisedListener struct{ net.Listener }

func (l advertisedListener) Addr() net.Addr {
	if bound, ok := l.Listener.Addr().(*net.TCPAddr); ok && bound.IP.IsUnspecified() {
		return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.Port}
	}
	return l.Listener.Addr()
}

// brokerLog passes on kfake's warnings and errors.
type brokerLog struct{ log *slog.Logger }

func (l brokerLog) Logf(level kfake.LogLevel, format string, args ...any) {
	if level <= kfake.LogLevelWarn {
		l.log.Warn("embedded broker", "detail", fmt.Sprintf(format, args...))
	}
}
