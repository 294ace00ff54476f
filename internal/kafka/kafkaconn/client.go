package kafkaconn

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

var making sync.Mutex

// NewClient is kgo.NewClient for options that other goroutines use too. franz-go writes to the list of codecs
// that an option holds.
func NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	making.Lock()
	defer making.Unlock()
	return kgo.NewClient(opts...)
}
