package metrics

import (
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
)

// KafkaHook returns a hook that adds up the traffic of all the clients that it is given to.
func KafkaHook(reg prometheus.Registerer, log *slog.Logger) kgo.Hook {
	// kprom registers only when the first client is made, too late to refuse the settings.
	reg = registerer{reg, func(err error) { log.Warn("a metric of the Kafka clients is left out", "error", err) }}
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

// registerer has a MustRegister that reports an error where kprom would panic.
type registerer struct {
	prometheus.Registerer
	failed func(error)
}

func (r registerer) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		if err := r.Register(c); err != nil {
			r.failed(err)
		}
	}
}
