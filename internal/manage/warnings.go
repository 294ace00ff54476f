package manage

import (
	"github.com/eep-stream/eep-stream/internal/state/warning"
	"github.com/eep-stream/eep-stream/state"
)

// WarningsIn returns the warnings of a subscription in a user's file, which need have no id, URL or secret.
// One that is not valid has none.
func WarningsIn(value []byte) []state.Warning {
	f, err := parseFields(value)
	if err != nil {
		return nil
	}
	f.normalizeTimes()
	f.dropUnfilled()
	delete(f, fieldID)
	if f.method() != state.MethodSSE {
		least, _ := parseFields([]byte(leastSubscription))
		f.keep(least, "delivery_url", fieldSecret)
	}
	d, err := f.draft("any")
	if err != nil {
		return nil
	}
	return d.warnings()
}

func (d draft) warnings() []state.Warning { return warning.Of(d.subscription, d.value) }
