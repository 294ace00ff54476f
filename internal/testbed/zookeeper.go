package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// needsZooKeeper reports whether the settings ask for SCRAM of a release whose KRaft mode has none: those before 3.5.
func needsZooKeeper(version string, settings map[string]string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // kafkaVersion has checked its form
	return (major < 3 || major == 3 && minor < 5) && strings.Contains(settings["sasl.enabled.mechanisms"], "SCRAM")
}

// zooKeeper is one server, run from Kafka's jars.
type zooKeeper struct {
	*Process
	addr string
}

func startZooKeeper(ctx context.Context, jars, dir string) (*zooKeeper, error) {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	host, port, _ := strings.Cut(addrs[0], ":")
	path := filepath.Join(dir, "zookeeper.properties")
	settings := fmt.Sprintf("dataDir=%s\nclientPortAddress=%s\nclientPort=%s\nadmin.enableServer=false\n", filepath.Join(dir, "zookeeper"), host, port)
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		return nil, fmt.Errorf("writing ZooKeeper's settings: %w", err)
	}
	process, err := StartProcess(javaCommand(jars, "org.apache.zookeeper.server.ZooKeeperServerMain", path))
	if err != nil {
		return nil, err
	}
	err = process.Await(ctx, nodeStartTimeout, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addrs[0])
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("starting ZooKeeper: %w", err)
	}
	return &zooKeeper{process, addrs[0]}, nil
}

// replaceKRaft turns a node's settings into those of a broker that uses z.
func (z *zooKeeper) replaceKRaft(settings map[string]string) {
	settings["zookeeper.connect"], settings["broker.id"] = z.addr, settings["node.id"]
	for _, name := range []string{"node.id", "process.roles", "controller.quorum.voters", "controller.listener.names"} {
		delete(settings, name)
	}
	if settings["authorizer.class.name"] != "" {
		settings["authorizer.class.name"] = "kafka.security.authorizer.AclAuthorizer"
	}
}
