package processor

import (
	"context"
	"errors"
	"fmt"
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
	p *Processor

	mu      sync.Mutex
	workers map[int32]*worker
	joined  bool
	leaving bool
}

// membership is what the workers need of the group.
type membership struct{ client *kgo.Client }

func (g *group) run(running, services context.Context) error {
	p := g.p
	// The client's own context lets Close give up on a broker that does not answer.
	membership, abandon := context.WithCancel(services)
	defer abandon()
	cl, err := p.newClient(
		kgo.WithContext(membership),
		kgo.ConsumerGroup(p.cfg.Group), kgo.ConsumeTopics(p.names.Events), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(p.cfg.SessionTimeout), kgo.HeartbeatInterval(min(time.Second, p.cfg.SessionTimeout/4)),
		kgo.RebalanceTimeout(max(p.cfg.SessionTimeout, 2*(drainFor+saveFor))),
		// This is how soon new partitions are noticed.
		kgo.MetadataMaxAge(5*time.Second),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, cl *kgo.Client, added map[string][]int32) {
			g.assigned(services, cl, added[p.names.Events])
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			g.release(revoked[p.names.Events], drainFor)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { g.lost(lost[p.names.Events]) }),
	)
	if err != nil {
		return err
	}
	defer cl.Close()

	p.fail(g.watch(running, cl))

	p.log.Info("stopping: finishing open requests")
	g.mu.Lock()
	g.leaving = true
	owned := slices.Collect(maps.Keys(g.workers))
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

func (g *group) assigned(services context.Context, cl *kgo.Client, partitions []int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaving {
		return
	}
	if !g.joined || len(partitions) > 0 {
		g.p.log.Info("partitions assigned", "group", g.p.cfg.Group, "partitions", partitions)
	}
	g.joined = true
	for _, partition := range partitions {
		if g.workers[partition] == nil {
			g.workers[partition] = startWorker(services, g.p, &membership{client: cl}, g.p.events, partition)
		}
	}
}

func (g *group) lost(partitions []int32) {
	g.mu.Lock()
	g.joined = false
	g.mu.Unlock()
	if len(partitions) > 0 {
		g.p.log.Warn("partitions lost: their new owner goes on from the last checkpoint", "partitions", partitions)
	}
	g.release(partitions, 0)
}

// release returns once the partitions' workers have ended.
func (g *group) release(partitions []int32, drain time.Duration) {
	var ending []*worker
	g.mu.Lock()
	for _, partition := range partitions {
		if w := g.workers[partition]; w != nil {
			ending = append(ending, w)
		}
	}
	g.mu.Unlock()
	if len(ending) == 0 {
		return
	}
	handOver(ending, drain)

	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.workers, func(_ int32, w *worker) bool { return slices.Contains(ending, w) })
	g.p.log.Info("partitions released", "partitions", partitions)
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
