package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// group is the processor's membership. Each partition that it owns has one worker, made on
// assignment and waited for on revocation. The group's client fetches nothing: the workers do.
type group struct {
	p       *Processor
	joining progress

	mu      sync.Mutex
	member  *membership
	workers map[topicPartition]*worker
	joined  bool
	leaving bool
	// host is the worker of the registrar's partition, until its release begins. The notices topic is not in the
	// group's assignment, which the first release shares: its worker comes and goes with the host.
	host, notices *worker
	start         func(*eventsTopic, int32) *worker
}

func (g *group) run(running, services context.Context) error {
	p := g.p
	// The client's own context lets Close give up on a broker that does not answer.
	membership, abandon := context.WithCancel(services)
	defer abandon()
	cl, err := p.newClient(
		kgo.WithContext(membership),
		kgo.ConsumerGroup(p.cfg.Group), kgo.ConsumeTopics(p.names.AllEvents...), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(p.cfg.SessionTimeout), kgo.HeartbeatInterval(min(time.Second, p.cfg.SessionTimeout/4)),
		kgo.RebalanceTimeout(max(p.cfg.SessionTimeout, 2*(drainFor+saveFor))),
		// This is how soon new partitions are noticed.
		kgo.MetadataMaxAge(5*time.Second),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, cl *kgo.Client, added map[string][]int32) {
			g.assigned(services, cl, added)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			g.release(revoked, drainFor)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { g.lost(lost) }),
	)
	if err != nil {
		return err
	}
	defer cl.Close()

	p.fail(g.watch(running, cl))

	p.log.Info("stopping: finishing open requests")
	g.mu.Lock()
	g.leaving = true
	owned := make(map[string][]int32)
	for at := range g.workers {
		owned[at.topic] = append(owned[at.topic], at.partition)
	}
	g.mu.Unlock()
	g.release(owned, drainFor)

	goodbye, cancel := context.WithTimeout(services, goodbyeFor)
	defer cancel()
	if err := cl.LeaveGroupContext(goodbye); err != nil {
		p.log.Warn("could not leave the group: its other members take over after the session timeout", "error", err)
	}
	abandon()
	return nil
}

// watch polls only because that is how the client reports errors.
func (g *group) watch(ctx context.Context, cl *kgo.Client) error {
	p := g.p
	var told time.Time
	for ctx.Err() == nil {
		for _, fault := range cl.PollFetches(ctx).Errors() {
			doing := fmt.Sprintf("joining group %q", p.cfg.Group)
			if !g.ready() {
				_ = g.joining.failed(fault.Err)
			}
			switch {
			case ctx.Err() != nil:
			case errors.Is(fault.Err, kerr.InvalidSessionTimeout):
				return fmt.Errorf("%s: --session-timeout %s is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms: %w",
					doing, p.cfg.SessionTimeout, fault.Err)
			case errors.Is(fault.Err, kerr.InconsistentGroupProtocol):
				return fmt.Errorf("%s: another kind of consumer uses that group: choose another --group: %w", doing, fault.Err)
			case kafkaconn.Permanent(fault.Err):
				return kafkaconn.Explain(fault.Err, doing)
			case time.Since(told) > 10*time.Second:
				told = time.Now()
				p.log.Warn("out of the group for now; joining again", "group", p.cfg.Group, "error", fault.Err)
			}
		}
	}
	return nil
}

func (g *group) assigned(services context.Context, cl *kgo.Client, added map[string][]int32) {
	p := g.p
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaving {
		return
	}
	if g.member == nil {
		g.member = newMembership(cl, p.client, p.cfg.Group)
		g.start = func(t *eventsTopic, partition int32) *worker { return startWorker(services, p, g.member, t, partition) }
	}
	for _, topic := range p.events {
		partitions := added[topic.Name]
		if !g.joined || len(partitions) > 0 {
			p.log.Info("partitions assigned", "group", p.cfg.Group, "topic", topic.Name, "partitions", partitions)
		}
		for _, partition := range partitions {
			if at := (topicPartition{topic.Name, partition}); g.workers[at] == nil {
				if g.workers[at] = g.start(topic, partition); g.workers[at].hostsRegistrar() {
					g.host = g.workers[at]
				}
			}
		}
	}
	g.joined = true
	g.joining.done()
}

// startNotices returns a worker for the notices topic, or nil if the host is being released.
func (g *group) startNotices(host *worker, topic *eventsTopic) *worker {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.host != host || g.leaving {
		return nil
	}
	g.notices = g.start(topic, 0)
	g.workers[g.notices.topicPartition()] = g.notices
	return g.notices
}

func (g *group) lost(lost map[string][]int32) {
	g.mu.Lock()
	g.joined = false
	g.joining.try("joining the group")
	g.mu.Unlock()
	g.logPartitions(slog.LevelWarn, "partitions lost: their new owner goes on from the last checkpoint", lost)
	g.release(lost, 0)
}

// release returns once the partitions' workers have ended.
func (g *group) release(released map[string][]int32, drain time.Duration) {
	var ending []*worker
	g.mu.Lock()
	for topic, partitions := range released {
		for _, partition := range partitions {
			if w := g.workers[topicPartition{topic, partition}]; w != nil {
				ending = append(ending, w)
			}
		}
	}
	if slices.ContainsFunc(ending, (*worker).hostsRegistrar) {
		if g.host = nil; g.notices != nil && !slices.Contains(ending, g.notices) {
			ending = append(ending, g.notices)
		}
	}
	g.mu.Unlock()
	if len(ending) == 0 {
		return
	}
	handOver(ending, drain)

	g.mu.Lock()
	defer g.mu.Unlock()
	for _, w := range ending {
		if at := w.topicPartition(); g.workers[at] == w {
			delete(g.workers, at)
		}
		if g.notices == w {
			g.notices = nil
		}
	}
	g.logPartitions(slog.LevelInfo, "partitions released", released)
}

func (g *group) logPartitions(level slog.Level, message string, byTopic map[string][]int32) {
	for _, topic := range g.p.events {
		if partitions := byTopic[topic.Name]; len(partitions) > 0 {
			g.p.log.Log(context.Background(), level, message, "topic", topic.Name, "partitions", slices.Sorted(slices.Values(partitions)))
		}
	}
}

func (g *group) owned() []*worker {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.workers))
}

func (g *group) ready() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.joined && !g.leaving
}
