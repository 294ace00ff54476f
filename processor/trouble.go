package processor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// A step that has taken less than this is not worth a word.
const slowAfter = time.Second

// trouble is why some work is not getting done. The zero trouble means that nothing is wrong.
type trouble struct {
	err error
	// since is when the first try began that has not been followed by a success.
	since time.Time
}

// progress keeps the trouble of work that is tried until it succeeds. It is safe for concurrent use.
type progress struct {
	mu sync.Mutex
	// doing is the present step, and failedAt the one that err came from.
	doing, failedAt string
	trouble
}

// try notes a step that is beginning. doing completes the sentence "no answer from Kafka while …".
func (p *progress) try(doing string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doing = doing; p.since.IsZero() {
		p.since = time.Now()
	}
}

// failed returns err, and notes it unless it is nil.
func (p *progress) failed(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !p.since.IsZero() {
		p.err, p.failedAt = err, p.doing
	}
	return err
}

// passed says that the present step has succeeded, but the work is not done. A later step's error stands.
func (p *progress) passed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failedAt == p.doing {
		p.err = nil
	}
}

// done says that the work has succeeded, or is no longer wanted.
func (p *progress) done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble = trouble{}
}

func (p *progress) get() trouble {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since.IsZero() || (p.err == nil && time.Since(p.since) < slowAfter) {
		return trouble{}
	}
	return trouble{cmp.Or(p.err, fmt.Errorf("no answer from Kafka while %s", p.doing)), p.since}
}

// askNoting is ask for one step of the work.
func (p *Processor) askNoting(ctx context.Context, work *progress, doing string, try func(context.Context) error) error {
	work.try(doing)
	defer work.passed()
	return p.ask(ctx, doing, func(ctx context.Context) error { return work.failed(try(ctx)) })
}

// Any goroutine may call these.

// registrarTrouble is zero in a processor that is not the registrar.
func (p *Processor) registrarTrouble() trouble { return p.registering.get() }

func (w *worker) restoringTrouble() trouble { return w.committer.restoring.get() }
func (w *worker) savingTrouble() trouble    { return w.committer.progress.get() }
func (w *worker) lookupTrouble() trouble    { return w.lookups.progress.get() }
