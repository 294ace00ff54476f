package partition

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWhatIsNotKeptIsNotMade(t *testing.T) {
	const lanes, padding = 200, 400_000
	for name, shapeOf := range map[string]func(i int) string{
		"templates over the limit": func(i int) string { return repeating(fmt.Sprint(i), 3) },
		"fields without room":      func(i int) string { return fmt.Sprintf(`,"fields":["data.text","data.k%d"]`, i) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2<<20)
			for i := range lanes {
				r.subscribe(fmt.Sprint("s", i), "a", shapeOf(i))
			}
			r.onlyHead = true
			r.append(fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("x", padding)))
			if got := allocatedBy(r.run); got > lanes*padding/8 || r.m.Head() != 1 {
				t.Errorf("the head is at %d, and took %d bytes", r.m.Head(), got)
			}
		})
	}
}

// append adds an event of the type a, which nothing reads yet.
func (r *rig) append(data string) {
	offset := int64(len(r.log))
	value := fmt.Appendf(nil, `{"id":"e%d","source":"s","type":"a","data":%s}`, offset, data)
	r.log = append(r.log, event.Record{Offset: offset, Value: value})
}

// BenchmarkManyShapes is what 1,000 different shapes cost the reader for one event of 10 KB.
func BenchmarkManyShapes(b *testing.B) {
	var data strings.Builder
	for i := range 160 {
		fmt.Fprintf(&data, `"link_%d":"https://api.example.com/repos/acme/shop/pulls/%d",`, i, i)
	}
	for name, format := range map[string]string{
		"equal":     `,"template":"{{data.n}}%.0s"`,
		"templates": `,"webhook_id":"unique","template":"{{data.n}} {{data.a%[1]s}} {{data.b%[1]s}}"`,
		"fields":    `,"fields":["data.n","data.a%[1]s","data.b%[1]s"]`,
		"stars":     `,"fields":["data.*.a%[1]s","data.l.*.b%[1]s"]`,
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(nil, 1<<30)
			for i := range 1000 {
				r.subscribe(fmt.Sprint("s", i), "a", `,"max_batch_size":1000,"max_batch_wait_ms":60000`+fmt.Sprintf(format, fmt.Sprint(i)))
			}
			for b.Loop() {
				r.append(`{"l":[{` + data.String() + `"n":1}],"n":1}`)
				r.run()
				r.reply("", http.StatusOK)
			}
		})
	}
}
