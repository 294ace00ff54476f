package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// errUnattended means that no processor reported on a request in time.
var errUnattended = errors.New("no processor took up the request: check that `eep-stream run` is running on these topics")

// Test names a test event.
type Test struct {
	SubscriptionID string `json:"subscription_id"`
	EventID        string `json:"event_id"`
}

// TestResult is what became of a test event.
type TestResult struct {
	Test
	request.Result
	// Pending means that there is no result yet.
	Pending bool `json:"pending,omitempty"`
}

// StartTest asks for a test event to be sent, and does not wait for that.
func (c Caller) StartTest(ctx context.Context, id string) (Test, error) {
	if err := c.mayTest(ctx, id); err != nil {
		return Test{}, err
	}
	r := request.NewTest(id)
	return Test{SubscriptionID: id, EventID: r.EventID()}, c.askUnlessMany(ctx, r)
}

// AwaitTest is StartTest, and then waits up to wait for the result. After that the test is Pending, and is still sent.
func (c Caller) AwaitTest(ctx context.Context, id string, wait time.Duration) (TestResult, error) {
	if err := c.mayTest(ctx, id); err != nil {
		return TestResult{}, err
	}
	requests := []request.Request{request.NewTest(id)}
	if _, err := c.askAndAwait(ctx, requests, wait); err != nil {
		return TestResult{}, err
	}
	r := requests[0]
	test := TestResult{Test: Test{SubscriptionID: id, EventID: r.EventID()}, Pending: len(r.Results) == 0}
	if !test.Pending {
		test.Result = r.Results[0]
	} else if r.Stopped != "" {
		return TestResult{}, conflict("the test was not sent: " + c.whyStopped(r))
	}
	return test, nil
}

func (c Caller) mayTest(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return err
	}
	if err := c.pace(ctx, len(s.Record.Value)); err != nil {
		return err
	}
	if s, err = c.awaitVerified(ctx, id); err != nil {
		return err
	}
	// It may have been changed during the wait.
	if err := cmp.Or(c.mayReceive(s.reach()), s.requireWebhook()); err != nil {
		return err
	}
	switch phase := s.current().Status; phase {
	case state.Active:
		return nil
	case state.Paused:
		return s.requireVerified()
	case state.PendingVerification:
		return conflict(fmt.Sprintf("the subscription is still %s after %s, and must be active: "+
			"have its endpoint answer the challenge, and see its last_error", phase, answerWait))
	default:
		return conflict(fmt.Sprintf("the subscription is %s, and must be active or paused", phase))
	}
}

// requireVerified is for a paused subscription. What cannot be told here is left to the processor, which checks again.
func (s stored) requireVerified() error {
	if s.Answered() && s.Record.Valid() && !s.Verified() {
		return conflict(table.NotVerified)
	}
	return nil
}

// awaitVerified gives the newest record a moment to be answered, and its challenge to end. An endpoint has met
// the challenge before the status says so, and EEP's clients ask for a test right then.
func (c Caller) awaitVerified(ctx context.Context, id string) (stored, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for {
		changed := c.store.Table.Changed()
		s, err := c.get(id)
		if err != nil || ctx.Err() != nil || s.Answered() && s.current().Status != state.PendingVerification {
			return s, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// RunTest has a test event sent. It gives up when no processor has reported for the length of wait.
func (c Caller) RunTest(ctx context.Context, id string, wait time.Duration) (TestResult, error) {
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return TestResult{}, err
	}
	ready := s.requireActive()
	if s.current().Status == state.Paused {
		ready = s.requireVerified()
	}
	if err := cmp.Or(s.requireWebhook(), ready); err != nil {
		return TestResult{}, err
	}
	if err := c.loadCheckpoints(ctx, "reading topic "+c.names.Checkpoints); err != nil {
		return TestResult{}, err
	}
	done, err := c.run(ctx, request.NewTest(id), wait, func(int) {})
	if err == nil && len(done.Results) == 0 {
		err = errors.New(done.Stopped)
	}
	if err != nil {
		return TestResult{}, fmt.Errorf("testing subscription %s: %w", id, err)
	}
	return TestResult{Test: Test{SubscriptionID: id, EventID: done.EventID()}, Result: done.Results[0]}, nil
}

// requireActive lets an update that is not answered yet pass, as the processor waits for that.
func (s stored) requireActive() error {
	if status := s.current(); s.Answered() && status.Status != state.Active {
		return conflict(fmt.Sprintf("subscription %s is %s, and must be active: `eep-stream subscriptions show %s` says what to do",
			s.ID, StatusWords(status, true), s.ID))
	}
	return nil
}

func (s *Service) ask(ctx context.Context, r request.Request) error {
	return kafkaconn.Explain(s.store.PutRequest(ctx, r), "writing a request to topic "+s.names.Checkpoints)
}

// run asks for the request and returns it with its results. The checkpoints must have been loaded.
//
// If ctx ends, or no processor reports for the length of wait, run withdraws the request, so that
// nothing is sent long after its requester gave up. It then returns the results so far with an error.
func (c Caller) run(ctx context.Context, r request.Request, wait time.Duration, sent Progress) (request.Request, error) {
	reports, stop := c.watchReports(r.ID)
	defer stop()
	ask := c.askUnlessMany
	if r.Kind == request.Redrive {
		ask = c.ask // an operator's, who has one open at a time
	}
	err := ask(ctx, r)
	if _, refused := errors.AsType[LimitError](err); refused {
		return r, err
	}
	for err == nil {
		select {
		case report := <-reports:
			if err = report.Err; err == nil && (len(report.Request.Results) >= len(r.Results) || report.Ended) {
				sent(len(report.Request.Results) - len(r.Results))
				if r = report.Request; report.Ended {
					return r, nil
				}
			}
		case <-time.After(wait):
			if err = errUnattended; r.Taken {
				err = fmt.Errorf("the processor has not reported for %s: see its log, or raise --wait", wait)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), request.LastWriteTimeout)
	defer cancel()
	// There is an error to report already, and a request that stays is only carried out.
	_ = c.store.EndRequest(last, r)
	return r, err
}

// askAndAwait asks for the requests in order, as many as may wait, and replaces each with its latest report for up to
// wait. Unlike run it withdraws none. It returns how many it asked for, which is at least one unless there is an error.
func (c Caller) askAndAwait(ctx context.Context, requests []request.Request, wait time.Duration) (asked int, err error) {
	asking, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	var watched []<-chan store.RequestUpdate
	for _, r := range requests {
		reports, stop := c.watchReports(r.ID)
		defer stop()
		if err := c.askUnlessMany(asking, r); err != nil && len(watched) == 0 {
			return 0, err
		} else if err != nil {
			break
		}
		watched = append(watched, reports)
	}
	if wait <= 0 {
		return len(watched), nil
	}
	if c.endTurn != nil {
		c.endTurn()
	}
	waiting, stopWaiting := context.WithTimeout(ctx, min(wait, LongestWait))
	defer stopWaiting()
	for i, reports := range watched {
		for ended := false; !ended && waiting.Err() == nil; {
			select {
			case report := <-reports:
				if ended = report.Ended; report.Err == nil {
					requests[i] = report.Request
				}
			case <-waiting.Done():
			}
		}
	}
	return len(watched), c.requireKey(ctx)
}

// whyStopped keeps from a customer what only the operator may know.
func (c Caller) whyStopped(r request.Request) string {
	if r.Stopped == "" || r.StoppedPlainly || c.grants.admin {
		return r.Stopped
	}
	return "the service could not carry it out: try again"
}

// watchReports returns a channel that holds the request's latest report.
func (s *Service) watchReports(id string) (<-chan store.RequestUpdate, func()) {
	reports := make(chan store.RequestUpdate, 1)
	return reports, s.store.WatchRequests(func(report store.RequestUpdate) {
		if report.ID != id {
			return
		}
		// A report holds all that came before it, so it replaces one that was not collected, unless that was the last.
		select {
		case earlier := <-reports:
			if earlier.Ended {
				report = earlier
			}
		default:
		}
		reports <- report
	})
}
