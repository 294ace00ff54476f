package server

import "testing"

func TestGarbageFollowsTheBufferWithinBounds(t *testing.T) {
	for live, want := range map[int64]int{0: 200, 100: 200, 256: 100, 300: 80, 5000: 40} {
		if got := collectorPercent(256, live); got != want {
			t.Errorf("with %d live the percentage is %d, want %d", live, got, want)
		}
	}
}
