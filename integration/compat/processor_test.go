package compat

import (
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

type processor struct {
	*testbed.Processor
	version *version
	apiAddr string
}

// start starts a processor that also serves the API, and waits until it has its share of the partitions.
func (d *deployment) start(v *version, flags ...string) *processor {
	d.t.Helper()
	addrs, err := testbed.FreeAddrs(1)
	must(d.t, err)
	keys := writeFile(d.t, "keys.json", fields{"keys": []fields{{"key": apiKey, "owner": "acme", "sources": []string{"*"}}}}.json())
	started, err := v.binary.StartProcessor(slices.Concat(processorFlags, flags,
		[]string{"--brokers=" + d.broker.Seeds(), "--api-listen=" + addrs[0], "--api-keys=" + keys})...)
	must(d.t, err)
	p := &processor{Processor: started, version: v, apiAddr: addrs[0]}
	d.adopt(p)
	d.awaitShared()
	return p
}

// adopt makes a started processor part of the deployment, and waits until it is ready.
func (d *deployment) adopt(p *processor) {
	d.t.Helper()
	d.processors = append(d.processors, p)
	d.t.Cleanup(func() {
		p.Kill()
		if d.t.Failed() {
			d.t.Logf("the last lines of a %s processor:\n%s", p.version, p.Tail(15))
		}
	})
	must(d.t, p.AwaitReady(d.t.Context(), *patience))
}

// stop sends SIGTERM and demands exit status 0.
func (d *deployment) stop(p *processor) {
	d.t.Helper()
	d.processors = slices.DeleteFunc(d.processors, func(other *processor) bool { return other == p })
	must(d.t, p.Stop(*patience))
}

// replace stops a processor, lets the others take over its partitions, and starts one of that version.
func (d *deployment) replace(p *processor, v *version) {
	d.t.Helper()
	d.stop(p)
	d.awaitShared()
	d.start(v)
}

// awaitShared waits until the processors own all partitions, in equal shares.
func (d *deployment) awaitShared() {
	d.t.Helper()
	d.awaitMetric(float64(partitions/len(d.processors)), "eep_partitions_owned")
}

// awaitMetric waits until every processor reports the value.
func (d *deployment) awaitMetric(want float64, name string, labels ...string) {
	d.t.Helper()
	d.await(func() error {
		for _, p := range d.processors {
			metrics, err := p.Metrics()
			if err != nil {
				return err
			}
			if got := metrics.Sum(name, labels...); got != want {
				return fmt.Errorf("%s%v of a %s processor is %v, want %v", name, labels, p.version, got, want)
			}
		}
		return nil
	})
}

// registrar returns the owner of partition 0, which answers subscriptions and sends test events and redrives.
func (d *deployment) registrar() *processor {
	d.t.Helper()
	var owners []*processor
	d.await(func() error {
		owners = nil
		for _, p := range d.processors {
			metrics, err := p.Metrics()
			if err != nil {
				return err
			}
			// The first release has no topic label.
			_, plain := metrics[`eep_head_lag_events{partition="0"}`]
			if _, labelled := metrics[`eep_head_lag_events{partition="0",topic="`+eventsTopic+`"}`]; plain || labelled {
				owners = append(owners, p)
			}
		}
		if len(owners) != 1 {
			return fmt.Errorf("%d processors report partition 0", len(owners))
		}
		return nil
	})
	return owners[0]
}

// moveRegistrarTo restarts processors in turn until one of that version owns partition 0, which the group is free
// to give to any.
func (d *deployment) moveRegistrarTo(v *version) {
	d.t.Helper()
	for restarts := 0; d.registrar().version != v; restarts++ {
		if restarts == 10 {
			d.t.Fatalf("after %d restarts, no %s processor has got partition 0", restarts, v)
		}
		oldest := d.processors[0]
		d.t.Logf("restarting a %s processor to move partition 0", oldest.version)
		d.replace(oldest, oldest.version)
	}
}

// running returns a processor of that version.
func (d *deployment) running(v *version) *processor {
	return d.processors[slices.IndexFunc(d.processors, func(p *processor) bool { return p.version == v })]
}
