package retry

import (
	"testing"
	"time"
)

func TestRoundsRepeatFromTheFirstDelay(t *testing.T) {
	schedule := Schedule{5 * time.Second, 30 * time.Second}
	for i, want := range []struct {
		delay    time.Duration
		exhausts bool
	}{
		{5 * time.Second, false}, {30 * time.Second, false}, {5 * time.Second, true},
		{5 * time.Second, false}, {30 * time.Second, false}, {5 * time.Second, true},
	} {
		attempt := i + 1
		if delay, exhausts := schedule.Delay(attempt, 0, 0), schedule.Exhausts(attempt); delay != want.delay || exhausts != want.exhausts {
			t.Errorf("attempt %d: delay %v and exhausts %v, want %+v", attempt, delay, exhausts, want)
		}
	}
}

func TestJitterAndRetryAfterOnlyLengthen(t *testing.T) {
	schedule := Schedule{10 * time.Second}
	for _, c := range []struct {
		retryAfter time.Duration
		jitter     float64
		want       time.Duration
	}{
		{0, 0.5, 10500 * time.Millisecond},
		{time.Second, 0, 10 * time.Second},
		{time.Minute, 0.9, time.Minute},
	} {
		if got := schedule.Delay(1, c.retryAfter, c.jitter); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEmptyScheduleExhaustsEveryAttemptWithoutSpinning(t *testing.T) {
	var schedule Schedule
	if !schedule.Exhausts(1) || !schedule.Exhausts(2) || schedule.Exhausts(0) || schedule.Delay(1, 0, 0) < time.Second {
		t.Errorf("exhausts %v, delay %v", schedule.Exhausts(1), schedule.Delay(1, 0, 0))
	}
}
