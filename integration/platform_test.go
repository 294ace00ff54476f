package integration

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// TestPlatform does what the owner of a webhook platform does, on two processors that are never restarted.
// Its steps are in the files platform_*_test.go.
func TestPlatform(t *testing.T) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		t.Skip("the processors must trust an authority through SSL_CERT_FILE, which this system does not read")
	}
	p := openPlatform(t)
	customers := p.admit(30)

	// The other steps fit into the time that this endpoint takes.
	slow := p.serveSlowEndpoint(customers[1])
	p.serveOrders(customers[0], customers[1:])
	limited := p.serveLimitedEndpoint(customers[2])
	p.serveOAuth2Endpoint(customers[3])
	p.servePrivateAuthority(customers[4], customers[5])
	p.serveClientCertificate(customers[6], customers[7])
	p.servePostOnlyEndpoint(customers[8])
	poison := p.splitOutPoison(customers[9])
	p.tellOwners(customers[10], customers[11])
	p.replaceCustomer(customers[12])
	p.requireNeverRefused(limited)
	p.requireNeverRefused(slow)

	p.requireOnlyWhatIsOwed()
	if letters := p.readAll(p.topic("dead-letters")); !slices.Equal(idsOf(letters), []string{string(poison.Key)}) {
		t.Errorf("the dead letters are %q, want only %s", idsOf(letters), poison.Key)
	}
	p.requireSecretsKept()
}

const (
	platformSource     = "did:web:shop.example.com"
	platformPartitions = 2
)

// platform is a deployment with three events topics and two processors, which is managed only over the API.
type platform struct {
	*deployment
	// streams has the deployment once for each events topic.
	streams []*deployment
	// operator holds the admin's key at each processor.
	operator [2]apiCaller
	// public is an authority that the processors trust, as they do the public ones.
	public   *testbed.Certificates
	sealKeys string

	customers []*platformCustomer
	hooks     []*platformHook
	secrets   platformSecrets
	produced  int
}

func openPlatform(t *testing.T) *platform {
	t.Helper()
	// The empty flag brings back the default timeout, which the slow endpoint exceeds.
	p := &platform{deployment: deploy(t, platformPartitions, "--delivery-timeout=", "--notice-after=1s")}
	p.streams = []*deployment{p.deployment}
	for _, name := range []string{"billing", "shipping"} {
		stream := *p.deployment
		stream.events = p.topic(name)
		stream.createEvents(platformPartitions)
		p.streams = append(p.streams, &stream)
	}
	p.public = p.newAuthority()
	p.env = []string{"SSL_CERT_FILE=" + p.public.CAFile}
	sealKey := p.secrets.keep("the sealing key", base64.StdEncoding.EncodeToString([]byte((rand.Text() + rand.Text())[:32])))
	p.sealKeys = "--seal-keys=" + writeFile(t, "seal.keys", sealKey+"\n")
	keys := writeFile(t, "keys.yaml", "keys: [{key: "+p.secrets.keep("the admin's key", adminKey)+", owner: ops, admin: true}]")

	addrs, err := testbed.FreeAddrs(len(p.operator))
	must(t, err)
	for i, addr := range addrs {
		p.launch(eventsTopics(p.streams...), p.sealKeys, "--api-keys="+keys, "--api-listen="+addr, "--log-level=debug")
		p.operator[i] = apiCaller{t: t, base: p.recordReplies(addr), key: adminKey}
	}
	for _, processor := range p.processors {
		must(t, processor.AwaitReady(t.Context(), patience))
	}
	p.awaitBothAtWork()
	return p
}

// awaitBothAtWork waits until the processors have shared out the events topics, so that no handover repeats a request.
func (p *platform) awaitBothAtWork() {
	p.t.Helper()
	await(p.t, func() error {
		var shares [2]int
		for i, processor := range p.processors {
			metrics, err := processor.Metrics()
			must(p.t, err)
			for _, stream := range p.streams {
				for partition := range platformPartitions {
					if _, owned := metrics[fmt.Sprintf(`eep_head_lag_events{partition="%d",topic=%q}`, partition, stream.events)]; owned {
						shares[i]++
					}
				}
			}
		}
		// The partition of the notices can make the shares of events uneven.
		if all := p.everyPartition(); shares[0]+shares[1] != all || min(shares[0], shares[1]) < all/2-1 {
			return fmt.Errorf("the processors own %v of %d partitions", shares, all)
		}
		return nil
	})
}

func (p *platform) everyPartition() int { return len(p.streams) * platformPartitions }

// eventsOf makes a customer's events of one kind, for the partitions of all topics in turn.
func (p *platform) eventsOf(c *platformCustomer, kind string, n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		p.produced++
		id := fmt.Sprintf("%s-%s-%d", c.name, kind, p.produced)
		records[i] = &kgo.Record{
			Topic: p.streams[i/platformPartitions%len(p.streams)].events, Partition: int32(i % platformPartitions), Key: []byte(id),
			Value: fields{
				"specversion": "1.0", "id": id, "source": platformSource, "type": "com.example." + kind, "data": fields{"tenant_id": c.name},
			}.json(),
		}
	}
	return records
}

// platformHook is a customer's subscription with its endpoint, and the events that it must get.
type platformHook struct {
	*subscriber
	customer *platformCustomer
	kind     string
	owed     []*kgo.Record
}

func (h *platformHook) path() string { return "/eep/subscriptions/" + h.id }

// hook subscribes the endpoint to the customer's events of one kind, and waits until it is active.
func (p *platform) hook(c *platformCustomer, kind string, receiver *testbed.Receiver, more fields) *platformHook {
	p.t.Helper()
	h := p.askForHook(c, kind, receiver, more)
	c.api.awaitStatus(h.path(), "active")
	return h
}

func (p *platform) askForHook(c *platformCustomer, kind string, receiver *testbed.Receiver, more fields) *platformHook {
	p.t.Helper()
	request := fields{"source_did": platformSource, "event_types": []string{"com.example." + kind}, "delivery_url": receiver.URL + "/hook"}
	created := c.api.subscribe(http.StatusCreated, request.with(more))
	p.secrets.keep("a delivery secret of "+c.name, created.Secret, "POST /eep/subscribe")
	h := &platformHook{subscriber: &subscriber{Receiver: receiver, d: p.deployment, id: created.ID}, customer: c, kind: kind}
	p.hooks = append(p.hooks, h)
	return h
}

// send produces n events for the hook.
func (p *platform) send(h *platformHook, n int) {
	p.t.Helper()
	h.owed = append(h.owed, p.produce(p.eventsOf(h.customer, h.kind, n)...)...)
}

// deliver has the hook get an event from each partition, and so from both processors.
func (p *platform) deliver(h *platformHook) {
	p.t.Helper()
	p.send(h, p.everyPartition())
	h.awaitExactly(h.owed)
}

// requireOnlyWhatIsOwed waits until nothing is pending, and demands that no request, acknowledged or not, held another's event.
func (p *platform) requireOnlyWhatIsOwed() {
	p.t.Helper()
	for _, stream := range p.streams {
		stream.awaitNoLag()
	}
	for _, h := range p.hooks {
		h.awaitExactly(h.owed)
		for _, request := range h.Requests() {
			for _, id := range request.EventIDs {
				if request.Subscription() == h.id && says(id, h.customer.name) != nil {
					p.t.Errorf("%s was sent the event %s", h.customer.name, id)
				}
			}
		}
	}
}
