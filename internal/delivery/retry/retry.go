// Package retry says when a failed batch is sent again. It has no clock and no randomness of its own.
package retry

import "time"

const (
	maxJitter = 0.1
	// noScheduleDelay keeps a held batch from spinning when the schedule is empty.
	noScheduleDelay = 5 * time.Second
)

// Schedule lists the waits between the attempts of one round, so a round has len(s)+1 attempts.
// Attempts count from 1, and on across rounds.
type Schedule []time.Duration

// Exhausts reports whether attempt is the last of its round.
func (s Schedule) Exhausts(attempt int) bool {
	return attempt > 0 && attempt%(len(s)+1) == 0
}

// Delay returns the wait after attempt has failed; after a round's last attempt, that is the first
// delay again. jitter, in [0,1), lengthens it by up to 10%, and a longer retryAfter replaces it.
func (s Schedule) Delay(attempt int, retryAfter time.Duration, jitter float64) time.Duration {
	delay := noScheduleDelay
	if len(s) > 0 {
		step := max(attempt-1, 0) % (len(s) + 1)
		delay = s[step%len(s)]
	}
	delay += time.Duration(float64(delay) * maxJitter * jitter)
	return max(delay, retryAfter)
}
