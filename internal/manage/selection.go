package manage

import (
	"encoding/json"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/state"
)

// SelectionIn returns how a subscription in a user's file selects and shapes events. It need have no id, URL or secret,
// and its times are read as apply reads them.
func SelectionIn(value []byte) (filter.Selection, *shape.Shape, error) {
	f, err := parseFields(value)
	if err != nil {
		return filter.Selection{}, nil, err
	}
	f.normalizeTimes()
	f.dropUnfilled()
	selection, err := state.ParseSelection(f.encode())
	if err != nil {
		return selection, nil, err
	}
	var paths []string
	_ = json.Unmarshal(f["fields"], &paths) // it is absent, or has just been parsed
	shaped, err := shape.Compile(paths, f["template"])
	return selection, shaped, err
}
