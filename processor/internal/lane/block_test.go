package lane

import "testing"

func TestEverySizeHasAClassThatWastesLittle(t *testing.T) {
	sizes := make(map[int]int)
	for size := 1; size <= largestSpare; size++ {
		class, rounded := sizeClass(size)
		again, _ := sizeClass(rounded)
		if class < 0 || class >= len(spare) || again != class || rounded < size || rounded > max(size+size/8, smallestSpare) {
			t.Fatalf("%d bytes go to class %d of %d bytes", size, class, rounded)
		}
		if other, taken := sizes[class]; taken && other != rounded {
			t.Fatalf("class %d holds both %d and %d bytes", class, other, rounded)
		}
		sizes[class] = rounded
	}
}

func TestABlockThatARequestMayStillReadIsNotReused(t *testing.T) {
	var pool Pool
	k := (&Event{ID: []byte("first"), Envelope: []byte(`{"id":"first"}`), Pool: &pool}).sharedBlock()
	k.hold()
	b := &Batch{blocks: []*block{k}, state: loaded, opened: 1}
	sending, _ := b.Events()
	b.Evict()
	for range 10 {
		(&Event{Offset: 1, ID: []byte("other"), Envelope: []byte(`{"id":"other"}`), Pool: &pool}).sharedBlock()
	}
	if got := string(sending[0].Envelope); got != `{"id":"first"}` || pool.Used != 0 {
		t.Errorf("the request reads %s, and %d bytes are charged", got, pool.Used)
	}
}
