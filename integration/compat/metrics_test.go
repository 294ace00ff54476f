package compat

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestNoMetricIsGone(t *testing.T) {
	t.Parallel()
	before := watchMetrics(t, released)
	// Otherwise it would be left to chance whether these are compared.
	before.await("counter eep_kafka_connect_errors_total", "counter eep_kafka_read_errors_total",
		"counter eep_kafka_write_errors_total", "counter eep_kafka_disconnects_total")
	before.p.Kill()
	watchMetrics(t, current).await(slices.Sorted(maps.Keys(before.seen))...)
	t.Logf("compared %d metrics and labels", len(before.seen))
}

// metricsWatch gathers what a processor's /metrics has ever shown.
type metricsWatch struct {
	d *deployment
	p *processor
	// seen has entries such as "counter eep_requests_total" and "label outcome of eep_requests_total".
	seen map[string]bool
}

// watchMetrics takes a processor through deliveries, failures, dead letters and the loss of its broker, because a metric
// with labels is not shown until it has counted something.
func watchMetrics(t *testing.T, v *version) *metricsWatch {
	t.Helper()
	listener := &breakableListener{}
	d := deploy(t, kfake.ListenFn(listener.listen))
	w := &metricsWatch{d: d, p: d.start(v), seen: map[string]bool{}}

	healthy, events := d.subscribe(v, "healthy", loadType, nil), &load{d: d}
	d.produce(&kgo.Record{Topic: eventsTopic, Value: []byte("not an event")})
	events.produce()
	healthy.awaitAcknowledged(events.ids()...)
	d.subscribeForLetters(v).makeLetter(v, "refused")
	must(t, w.scrape())

	listener.breakAll()
	return w
}

var (
	typeLine   = regexp.MustCompile(`^# TYPE (\S+) (\S+)`)
	seriesLine = regexp.MustCompile(`^(\w+)\{(.*)\}`)
	labelPair  = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
)

func (w *metricsWatch) scrape() error {
	page, err := w.p.Get("/metrics")
	for line := range strings.Lines(page) {
		if match := typeLine.FindStringSubmatch(line); match != nil {
			w.seen[match[2]+" "+match[1]] = true
		} else if match := seriesLine.FindStringSubmatch(line); match != nil {
			for _, label := range labelPair.FindAllStringSubmatch(match[2], -1) {
				w.seen["label "+label[1]+" of "+match[1]] = true
			}
		}
	}
	return err
}

func (w *metricsWatch) await(entries ...string) {
	w.d.t.Helper()
	w.d.await(func() error {
		if err := w.scrape(); err != nil {
			return err
		}
		if missing := slices.DeleteFunc(slices.Clone(entries), func(e string) bool { return w.seen[e] }); len(missing) > 0 {
			return fmt.Errorf("the %s version's /metrics lacks:\n%s", w.p.version, strings.Join(missing, "\n"))
		}
		return nil
	})
}

// breakableListener lets a broker vanish so that its clients fail to read, to write and to connect.
type breakableListener struct {
	net.Listener
	mu    sync.Mutex
	conns []*net.TCPConn
}

func (l *breakableListener) listen(network, address string) (_ net.Listener, err error) {
	l.Listener, err = net.Listen(network, address)
	return l, err
}

func (l *breakableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns = append(l.conns, tcp)
	}
	return conn, err
}

func (l *breakableListener) breakAll() {
	l.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		// This makes Close send a reset. After an orderly close, the client's next write would still succeed.
		_ = conn.SetLinger(0)
		conn.Close()
	}
}
