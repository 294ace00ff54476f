package webhook

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

func TestUniqueIDs(t *testing.T) {
	idOf := func(batched bool, source, id string) string {
		envelope := fmt.Sprintf(`{"data":{"source":"inner"},"id":"%s","source":"%s"}`, id, source)
		return webhookID(outbound.Batch{
			Endpoint: &outbound.Endpoint{UniqueIDs: true, Batched: batched}, Events: []outbound.Event{{ID: []byte(id), Envelope: []byte(envelope)}},
		})
	}
	// printf '6:orders1:1' | sha256sum
	if got := idOf(false, "orders", "1"); got != "msg_c493b382ec6b36185398b204ca333475" {
		t.Errorf("the id has changed to %s", got)
	}
	seen := map[string]bool{}
	for _, batched := range []bool{false, true} {
		for _, pair := range [][2]string{{"orders", "1"}, {"billing", "1"}, {"orders", "1.0"}, {"orders1", ".0"}, {"a", "1:b"}, {"a1:", "b"}} {
			id := idOf(batched, pair[0], pair[1])
			if seen[id] || strings.Contains(id, ".") || id != idOf(batched, pair[0], pair[1]) {
				t.Errorf("%q gives %s", pair, id)
			}
			seen[id] = true
		}
		if idOf(batched, "a/b", "1") != idOf(batched, `a\/b`, "1") {
			t.Error("the id depends on how the source is escaped")
		}
	}
}
