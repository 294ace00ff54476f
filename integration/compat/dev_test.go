package compat

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestDevFolderOpensInBothVersions(t *testing.T) {
	t.Parallel()
	d, folder := &deployment{t: t}, t.TempDir()
	dev := d.startDev(released, folder)
	events := &load{d: d}
	healthy := d.subscribe(released, "healthy", loadType, nil)
	letters := d.subscribeForLetters(released)
	// Each version that opens the folder resumes one of these.
	paused := map[*version]*subscriber{
		current:  d.subscribe(released, "paused-1", loadType, nil),
		released: d.subscribe(released, "paused-2", loadType, nil),
	}
	events.produce()
	for _, s := range paused {
		s.awaitAcknowledged(events.ids()...)
		d.cliAndWait(released, "subscriptions", "pause", s.id)
	}
	d.awaitMetric(2, "eep_subscriptions", `status="paused"`)

	var made []letter
	for _, v := range []*version{current, released} {
		// The version that has the folder leaves events that are owed, a dead letter and a subscription.
		writer := dev.version
		events.produce()
		healthy.awaitAcknowledged(events.ids()...)
		made = append(made, letters.makeLetter(writer, "by-"+writer.name))
		d.subscribe(writer, "by-"+writer.name, "com.example.none", fields{"metadata": fields{"by": writer.name}})
		before := d.devContents()
		d.stop(dev)

		dev = d.startDev(v, folder)
		if after := d.devContents(); !reflect.DeepEqual(after, before) {
			t.Fatalf("the %s version left\n%v\nand the %s version finds\n%v", writer, before, v, after)
		}
		if v == current {
			d.subscribe(v, "alerts", "com.eep.subscription.*", fields{"feed": "notices"}).requireNoticeOfAPause()
		}
		for _, l := range made {
			letters.redrive(v, l)
		}
		if got := len(paused[v].Acknowledged()); got != partitions {
			t.Fatalf("subscriber %s has %d events, and had %d when it was paused", paused[v].id, got, partitions)
		}
		d.cliAndWait(v, "subscriptions", "resume", paused[v].id)
		events.produce()
		for _, s := range []*subscriber{healthy, paused[v]} {
			s.awaitAcknowledged(events.ids()...)
			s.requireOrderAndSameRetries()
		}
	}
	d.stop(dev)
}

// startDev runs `dev` on the folder, and makes its broker the deployment's.
func (d *deployment) startDev(v *version, folder string) *processor {
	d.t.Helper()
	addrs, err := testbed.FreeAddrs(2)
	must(d.t, err)
	process, err := testbed.StartProcess(v.binary.Command(slices.Concat(
		[]string{"dev", "--data-dir=" + folder, "--kafka-listen=" + addrs[0], "--admin-listen=" + addrs[1]}, processorFlags)...))
	must(d.t, err)
	p := &processor{Processor: &testbed.Processor{Process: process, AdminAddr: addrs[1]}, version: v}
	d.adopt(p)
	if d.client != nil {
		d.client.Close()
	}
	d.broker = &testbed.Broker{Addrs: addrs[:1], Name: "the broker of dev"}
	d.connect()
	return p
}

type devContents struct {
	subscriptions map[string]fields
	secrets       map[string]string
	letters       string
}

// devContents is always read with the released command line, since a newer one may print more.
func (d *deployment) devContents() devContents {
	d.t.Helper()
	c := devContents{subscriptions: d.subscriptions(released), secrets: map[string]string{}, letters: d.cli(released, "dead-letters", "list", "--json")}
	for id, s := range c.subscriptions {
		c.secrets[id] = d.cli(released, "subscriptions", "show", id, "--print-secret")
		// The failures that made a dead letter reach the status in their own time.
		maps.DeleteFunc(s, func(name string, _ any) bool {
			return slices.Contains([]string{"failure_count", "failing_since", "last_error", "next_attempt_at"}, name)
		})
	}
	return c
}
