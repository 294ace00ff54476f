package lane

import "time"

// Time is a moment in Unix nanoseconds: a third the size of a time.Time, of which there would be
// several for each event and each lane. Zero means none.
type Time int64

const longAgo Time = 1

// At converts t.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixNano())
}

// Time converts t back.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// Add returns the moment d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sooner returns the earlier of the two that are set.
func (t Time) Sooner(other Time) Time {
	if t == 0 || (other != 0 && other < t) {
		return other
	}
	return t
}
