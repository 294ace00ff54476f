package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// platformCustomer has a key from the API, with its tenant as the scope.
type platformCustomer struct {
	name, keyID string
	// api calls one of the two processors.
	api    apiCaller
	orders *platformHook
}

// admit makes keys at both processors in turn, and waits until each works at both.
func (p *platform) admit(n int) []*platformCustomer {
	p.t.Helper()
	first := len(p.customers)
	for range n {
		p.newCustomer(nil)
	}
	for _, c := range p.customers[first:] {
		p.awaitKey(c, http.StatusOK)
	}
	return slices.Clone(p.customers[first:])
}

func (p *platform) newCustomer(more fields) *platformCustomer {
	p.t.Helper()
	c := &platformCustomer{name: fmt.Sprintf("customer%02d", len(p.customers)), api: p.operator[len(p.customers)%2]}
	p.customers = append(p.customers, c)
	p.issueKey(c, more)
	return c
}

// issueKey gives the customer a new key, which it uses from then on.
func (p *platform) issueKey(c *platformCustomer, more fields) {
	p.t.Helper()
	request := fields{"owner": c.name, "sources": []string{platformSource}, "scope": where("data.tenant_id", "eq", c.name)}
	var created struct {
		ID  string `json:"key_id"`
		Key string `json:"key"`
	}
	answer := c.api.as(adminKey).send(http.StatusCreated, http.MethodPost, "/eep/keys", request.with(more).json())
	must(p.t, json.Unmarshal([]byte(answer.raw), &created))
	c.keyID, c.api = created.ID, c.api.as(p.secrets.keep("a key of "+c.name, created.Key, "POST /eep/keys"))
}

// awaitKey waits until both processors give the customer's key that answer.
func (p *platform) awaitKey(c *platformCustomer, want int) {
	p.t.Helper()
	for i, operator := range p.operator {
		await(p.t, func() error {
			answer, err := operator.as(c.api.key).try(http.MethodGet, "/eep/subscriptions", nil)
			if err == nil && answer.code != want {
				err = fmt.Errorf("processor %d answers %s with %d, want %d: %s", i+1, c.name, answer.code, want, answer.raw)
			}
			return err
		})
	}
}

// serveOrders has every customer ask for its orders from the start of the log. The careless one leaves out the
// filter and asks for every type, so that only its scope keeps the others' events from it.
func (p *platform) serveOrders(careless *platformCustomer, others []*platformCustomer) {
	p.t.Helper()
	all := append([]*platformCustomer{careless}, others...)
	history := p.produceOrders(all)
	for _, c := range all {
		request := fields{"start_from": "earliest", "filter": where("data.tenant_id", "eq", c.name)}
		if c == careless {
			request = fields{"start_from": "earliest", "event_types": []string{"*"}}
		}
		c.orders = p.askForHook(c, "order", p.newReceiver(), request.with(batchesOf(100)))
		c.orders.owed = history[c]
	}
	for _, c := range all {
		c.orders.awaitExactly(c.orders.owed)
	}
	p.deliverOrders(all)

	// Nor can it take the scope off, or ask its way into another's.
	careless.api.patch(http.StatusBadRequest, careless.orders.path(), fields{"scope": nil})
	careless.api.get(http.StatusNotFound, others[0].orders.path())
	p.hook(careless, "order", p.newReceiver(), fields{"start_from": "earliest", "filter": where("data.tenant_id", "ne", careless.name)})
}

// produceOrders writes an order of each customer to each partition.
func (p *platform) produceOrders(customers []*platformCustomer) map[*platformCustomer][]*kgo.Record {
	p.t.Helper()
	orders := map[*platformCustomer][]*kgo.Record{}
	var all []*kgo.Record
	for _, c := range customers {
		orders[c] = p.eventsOf(c, "order", p.everyPartition())
		all = append(all, orders[c]...)
	}
	p.produce(all...)
	return orders
}

func (p *platform) deliverOrders(customers []*platformCustomer) {
	p.t.Helper()
	for c, orders := range p.produceOrders(customers) {
		c.orders.owed = append(c.orders.owed, orders...)
		c.orders.awaitExactly(c.orders.owed)
	}
}

// replaceCustomer adds a customer and revokes another, while the rest go on being served.
func (p *platform) replaceCustomer(leaving *platformCustomer) {
	p.t.Helper()
	joining := p.admit(1)[0]
	joining.orders = p.hook(joining, "order", p.newReceiver(), nil)

	leaving.api.as(adminKey).send(http.StatusNoContent, http.MethodDelete, "/eep/keys/"+leaving.keyID+"?subscriptions=pause", nil)
	p.awaitKey(leaving, http.StatusUnauthorized)
	for _, operator := range p.operator {
		operator.awaitStatus(leaving.orders.path(), "paused")
		operator.as(leaving.api.key).post(http.StatusUnauthorized, leaving.orders.path()+"/resume")
	}
	p.awaitStatusesApplied()

	p.produceOrders([]*platformCustomer{leaving}) // these are not added to what it must get
	p.customers = slices.DeleteFunc(p.customers, func(c *platformCustomer) bool { return c == leaving })
	p.deliverOrders(p.customers)
}
