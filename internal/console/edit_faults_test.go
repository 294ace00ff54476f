package console

import (
	"runtime"
	"strings"
	"testing"
)

func TestIndentingDeepJSONTakesLittleMemory(t *testing.T) {
	deep := strings.Repeat("[", 250) + strings.Repeat("1,", 60_000) + "1" + strings.Repeat("]", 250)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	shown := indentJSON([]byte(deep))
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; shown != deep || took > 8<<20 {
		t.Errorf("it took %d bytes to make %d", took, len(shown))
	}
	if got := indentJSON([]byte(`{"a\"[":[1]}`)); got != "{\n  \"a\\\"[\": [\n    1\n  ]\n}" {
		t.Errorf("it is indented as %q", got)
	}
}
