package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
)

// KafkaHook returns a hook that adds up the traffic of all the clients that it is given to.
func KafkaHook(reg prometheus.Registerer) kgo.Hook {
	return &sharedHook{Metrics: kprom.NewMetrics(namespace, kprom.Subsystem("kafka"), kprom.Registerer(reg))}
}

// sharedHook keeps kprom from registering its metrics for each client, and from removing them
// when one is closed.
type sharedHook struct {
	*kprom.Metrics
	once sync.Once
}

func (h *sharedHook) OnNewClient(cl *kgo.Client) { h.once.Do(func() { h.Metrics.OnNewClient(cl) }) }

func (*sharedHook) OnClientClosed(*kgo.Client) {}
