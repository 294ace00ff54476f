package table

import (
	"encoding/json"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

func TestEqualShapesAreOneUntilNobodyHasThem(t *testing.T) {
	count := func() int {
		shapesInUse.Lock()
		defer shapesInUse.Unlock()
		return len(shapesInUse.byDigest)
	}
	var kept []*Shape
	for _, s := range []state.Subscription{
		{Fields: []string{"data.a", "data.b"}}, {Fields: []string{"data.adata.b"}}, {Template: json.RawMessage(`"data.a"`)},
	} {
		made := shapeOf(&s)
		if made != shapeOf(&s) || slices.Contains(kept, made) {
			t.Fatalf("%+v has not one shape of its own", s)
		}
		kept = append(kept, made)
	}
	if shapeOf(&state.Subscription{}) != nil {
		t.Error("a subscription with neither fields nor a template has a shape")
	}
	before := count()
	runtime.KeepAlive(kept)
	for deadline := time.Now().Add(time.Minute); count() > before-3; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d shapes are still held", count(), before)
		}
	}
}
