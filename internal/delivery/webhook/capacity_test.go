package webhook

import (
	"strconv"
	"testing"
)

func TestCapacityLeavesFilesForTheRest(t *testing.T) {
	if c := capacityFor(1024); c.Requests != 512 || c.challenges != 192 || c.files != 768 {
		t.Errorf("got %+v", c)
	}
	for limit := range 20_000 {
		c := capacityFor(limit)
		if c.Requests < 1 || c.challenges < 1 || c.Requests+c.challenges >= c.files || limit > 70 && limit-c.files < minReservedFiles {
			t.Fatalf("got %+v", c)
		}
	}
	for requests := 3; requests < 20_000; requests++ {
		if limit := FileLimitFor(requests); capacityFor(limit).Requests < requests || capacityFor(limit-4).Requests >= requests {
			t.Fatalf("%d requests are said to need %d files", requests, limit)
		}
	}
}

func TestStaleBatchesAreBounded(t *testing.T) {
	var s staleBatches
	const added = 2 * maxStaleBatches
	for i := range added + 1 {
		s.add(strconv.Itoa(i))
	}
	if len(s.ids) != maxStaleBatches || !s.take(strconv.Itoa(added)) || s.take(strconv.Itoa(added)) {
		t.Errorf("%d are held, and the last is not among them once", len(s.ids))
	}
}
