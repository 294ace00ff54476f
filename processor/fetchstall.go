package processor

import (
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/stall"
)

func (w *worker) headStall() (stall.Reason, trouble)    { return "", trouble{} }
func (w *worker) catchUpStall() (stall.Reason, trouble) { return "", trouble{} }
func tailError(*logio.Tail) error                       { return nil }
