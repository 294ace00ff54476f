package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	clusterID        = "ZWVwLXN0cmVhbS10ZXN0cw"
	nodeStartTimeout = 3 * time.Minute
)

// Cluster is Apache Kafka run from its jars in KRaft mode. Every node is both broker and controller.
// One goroutine at a time may stop and start its nodes.
type Cluster struct {
	*Broker
	jars  string
	dir   string
	nodes []*Process
	// zooKeeper takes the controllers' place where the settings need it, and is otherwise nil.
	zooKeeper *zooKeeper
}

// StartCluster starts that many nodes and waits until they serve. Topics are replicated to all of them.
// The settings are added to each node's; in them, ${plain} and ${controller} stand for the node's own addresses.
func StartCluster(ctx context.Context, size int, settings map[string]string) (*Cluster, error) {
	version, err := kafkaVersion()
	if err != nil {
		return nil, err
	}
	jars, err := kafkaJars(ctx, version)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "eep-kafka-")
	if err != nil {
		return nil, fmt.Errorf("making Kafka's data folder: %w", err)
	}
	c := &Cluster{Broker: &Broker{Name: "Apache Kafka " + version + " from its jars"}, jars: jars, dir: dir, nodes: make([]*Process, size)}
	c.close = c.destroy
	if needsZooKeeper(version, settings) {
		c.zooKeeper, err = startZooKeeper(ctx, jars, dir)
	}
	if err == nil {
		err = c.boot(ctx, settings)
	}
	if err != nil {
		c.destroy()
		return nil, fmt.Errorf("starting %s: %w", c.Name, err)
	}
	return c, nil
}

// StopNode shuts a node down in good order, handing its partitions over first.
func (c *Cluster) StopNode(node int) {
	// The JVM's exit status after SIGTERM says nothing, and Stop kills a node that lingers.
	_ = c.nodes[node].Stop(time.Minute)
}

// KillNode ends a node as a crash would.
func (c *Cluster) KillNode(node int) { c.nodes[node].Kill() }

// StartNode starts a stopped node on its old data and ports, and waits until it serves.
func (c *Cluster) StartNode(ctx context.Context, node int) error {
	if err := c.launch(node); err != nil {
		return err
	}
	return c.awaitNode(ctx, node)
}

// AwaitInSync waits until every replica of every topic has caught up, so that another node may go down.
func (c *Cluster) AwaitInSync(ctx context.Context) error {
	client, err := c.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return Await(ctx, nodeStartTimeout, func() error {
		topics, err := kadm.NewClient(client).ListTopicsWithInternal(ctx)
		if err != nil {
			return err
		}
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(p.Replicas) {
				err = fmt.Errorf("%s partition %d has replicas %v in sync, of %v", p.Topic, p.Partition, p.ISR, p.Replicas)
			}
		})
		return err
	})
}

func (c *Cluster) boot(ctx context.Context, settings map[string]string) error {
	size := len(c.nodes)
	addrs, err := FreeAddrs(2 * size)
	if err != nil {
		return err
	}
	c.Addrs = addrs[:size:size]
	controllers := addrs[size:]

	failures := make([]error, size)
	var nodes sync.WaitGroup
	for node := range size {
		nodes.Go(func() {
			if failures[node] = c.format(ctx, node, controllers, settings); failures[node] == nil {
				failures[node] = c.StartNode(ctx, node)
			}
		})
	}
	nodes.Wait()
	return errors.Join(failures...)
}

func (c *Cluster) format(ctx context.Context, node int, controllers []string, extra map[string]string) error {
	settings := c.nodeSettings(node, controllers)
	maps.Copy(settings, extra)
	if c.zooKeeper != nil {
		c.zooKeeper.replaceKRaft(settings)
	}
	own := strings.NewReplacer("${plain}", c.Addrs[node], "${controller}", controllers[node])
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&file, "%s=%s\n", name, own.Replace(settings[name]))
	}
	if err := os.WriteFile(c.settingsPath(node), []byte(file.String()), 0o600); err != nil {
		return fmt.Errorf("writing the settings of node %d: %w", node, err)
	}
	if c.zooKeeper != nil {
		return nil // only KRaft's storage needs formatting
	}
	tool, err := StartProcess(javaCommand(c.jars, "kafka.tools.StorageTool",
		"format", "--cluster-id", clusterID, "--config", c.settingsPath(node)))
	if err != nil {
		return err
	}
	defer tool.Kill()
	if err := tool.Wait(ctx); err != nil {
		return fmt.Errorf("formatting the storage of node %d: %w\n%s", node, err, tool.Tail(30))
	}
	return nil
}

func (c *Cluster) nodeSettings(node int, controllers []string) map[string]string {
	voters := make([]string, len(controllers))
	for i, addr := range controllers {
		voters[i] = fmt.Sprintf("%d@%s", i, addr)
	}
	replicas := strconv.Itoa(len(c.nodes))
	majority := strconv.Itoa(len(c.nodes)/2 + 1)
	return map[string]string{
		"node.id":                        strconv.Itoa(node),
		"process.roles":                  "broker,controller",
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     "PLAINTEXT",
		"listeners":                      "PLAINTEXT://${plain},CONTROLLER://${controller}",
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"log.dirs":                       filepath.Join(c.dir, strconv.Itoa(node)),
		"auto.create.topics.enable":      "false",

		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"min.insync.replicas":                      majority,
		"transaction.state.log.min.isr":            majority,

		// The rest makes a small machine start Kafka, and compact, quickly.
		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"group.initial.rebalance.delay.ms":     "0",
		"log.cleaner.backoff.ms":               "1000",
		"log.cleaner.dedupe.buffer.size":       strconv.Itoa(16 << 20),
		"log.index.size.max.bytes":             strconv.Itoa(1 << 20),
		"num.network.threads":                  "2",
		"num.io.threads":                       "4",
	}
}

func (c *Cluster) settingsPath(node int) string {
	return filepath.Join(c.dir, fmt.Sprintf("%d.properties", node))
}

func (c *Cluster) launch(node int) error {
	process, err := StartProcess(javaCommand(c.jars, "kafka.Kafka", c.settingsPath(node)))
	if err != nil {
		return err
	}
	c.nodes[node] = process
	return nil
}

// awaitNode waits until the node lists itself, which it does once the controller has unfenced it.
func (c *Cluster) awaitNode(ctx context.Context, node int) error {
	alone := Broker{Addrs: c.Addrs[node : node+1], Name: c.Name}
	return c.nodes[node].Await(ctx, nodeStartTimeout, func() error {
		client, err := alone.Client()
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		brokers, err := kadm.NewClient(client).ListBrokers(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(brokers.NodeIDs(), int32(node)) {
			return fmt.Errorf("node %d has not joined its cluster", node)
		}
		return nil
	})
}

func (c *Cluster) destroy() {
	for _, node := range c.nodes {
		if node != nil {
			node.Kill()
		}
	}
	if c.zooKeeper != nil {
		c.zooKeeper.Kill()
	}
	os.RemoveAll(c.dir)
}
