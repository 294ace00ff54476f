package outbound

import (
	"strconv"
	"time"
)

// Request is one attempt at a batch.
type Request struct {
	Batch   Batch
	Attempt int
	// Last marks the attempt that ends its schedule.
	Last bool
	// Failing marks a request to a subscriber whose previous attempt failed.
	Failing bool
	// Produced is when the oldest event was produced.
	Produced time.Time
	// Token is the caller's, and comes back in the Outcome.
	Token uint64
}

// Outcome is the end of a Request.
type Outcome struct {
	Token  uint64
	Result Result
	// Cut says that the request says nothing about the subscriber, and may be submitted again at once:
	// we withdrew or cut it, or its result is Stale or a Shortage.
	Cut bool
}

// Result is what became of one attempt.
type Result struct {
	WebhookID string
	Started   time.Time
	// Duration ends when the reply's status arrived or the attempt failed.
	Duration   time.Duration
	StatusCode int
	// Err says why there was no reply, and is safe to log.
	Err string
	// Advice gives the likely cause and the fix of a status that is no 2xx, and is safe to log.
	Advice string
	// Excerpt is the start of a failed reply, as valid UTF-8 and without the subscription's secrets.
	// It may repeat the events, so only the delivery log keeps it.
	Excerpt string
	// RetryAfter is what a 429 or 503 asked for, up to an hour.
	RetryAfter time.Duration
	// Stale says that a kept-alive connection turned out closed, or a token was refused. The batch's next request gets a new one.
	Stale bool
	// Shortage says that this process lacked what Err names, such as files.
	Shortage bool
}

// Void reports whether the attempt failed through no fault of the subscriber's, and so does not count.
func (r Result) Void() bool { return r.Stale || r.Shortage }

// Delivered reports whether the subscriber acknowledged the batch.
func (r Result) Delivered() bool { return r.StatusCode >= 200 && r.StatusCode < 300 }

// Gone reports whether the subscriber answered 410, which asks for no more requests.
func (r Result) Gone() bool { return r.StatusCode == 410 }

// Summary is one line that is safe to log, and equal for attempts that ended in the same way.
func (r Result) Summary() string {
	switch {
	case r.Err != "":
		return r.Err
	case r.Advice != "":
		return "HTTP " + strconv.Itoa(r.StatusCode) + ": " + r.Advice
	}
	return "HTTP " + strconv.Itoa(r.StatusCode)
}
