package demo

import (
	"encoding/json"
	"strconv"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

// The sample customers are shops on one platform. Each is an owner, and its events have its name as data.shop.
const (
	bakery   = "demo-bakery"
	bookshop = "demo-bookshop"
	florist  = "demo-florist"
	operator = "demo-admin"
)

var customers = []string{bakery, bookshop, florist}

// The shops' types are not under com.example, so the subscribers that print what they get select none of them.
const (
	shopOrderPlaced   = "org.example.order.placed"
	shopOrderPaid     = "org.example.order.paid"
	shopOrderShipped  = "org.example.order.shipped"
	shopOrderRefunded = "org.example.order.refunded"
	shopOrders        = "org.example.order.*"
)

// These subscriptions have an endpoint that misbehaves.
const (
	picky = "demo-bakery-shipping"
	slow  = "demo-bookshop-warehouse"
	down  = "demo-florist-accounts"
)

func scopeOf(customer string) *filter.Filter {
	return &filter.Filter{Match: "all", Conditions: []filter.Condition{
		{Path: "data.shop", Op: "eq", Value: json.RawMessage(strconv.Quote(customer))},
	}}
}

func customerSubscriptions(baseURL string) []state.Subscription {
	of := func(types ...string) filter.Selection { return filter.Selection{EventTypes: types} }
	about := func(words string) map[string]string { return map[string]string{"description": words} }
	large := of(shopOrderPaid)
	large.Filter = &filter.Filter{Match: "all", Conditions: []filter.Condition{
		{Path: "data.total", Op: "gte", Value: json.RawMessage("50")},
	}}
	all := []state.Subscription{
		{ID: "demo-bakery-orders", Owner: bakery, Selection: of(shopOrders), Metadata: about("Every order, for the till")},
		{
			ID: "demo-bakery-chat", Owner: bakery, Selection: large, Metadata: about("Large payments, as chat messages"),
			Template: json.RawMessage(`{"text":"Order {{data.order}} is paid: {{data.total}} {{data.currency}}"}`),
		},
		{
			ID: picky, Owner: bakery, Selection: of(shopOrderPlaced), Metadata: about("Refuses an order without a postcode, once"),
			SplitOn: []int{422}, OnExhausted: "dead_letter",
		},
		{
			ID: "demo-bakery-agent", Owner: bakery, Selection: of(shopOrderRefunded), Metadata: about("Refunds, for an agent to read"),
			DeliveryMethod: "sse",
		},
		{
			ID: slow, Owner: bookshop, Selection: of(shopOrders), Metadata: about("A slow endpoint, served in batches"),
			MaxBatchSize: 20, MaxBatchWaitMS: new(2000), Fields: []string{"data.order", "data.items.*.sku"},
		},
		{
			ID: "demo-bookshop-mail", Owner: bookshop, Selection: of(shopOrderShipped), Metadata: about("Paused: resume it to catch up"),
			Paused: true,
		},
		{ID: "demo-florist-orders", Owner: florist, Selection: of(shopOrders), Metadata: about("Every order, for the shop floor")},
		{ID: down, Owner: florist, Selection: of(shopOrderPaid, shopOrderRefunded), Metadata: about("Its endpoint is down")},
	}
	for i := range all {
		subscription := &all[i]
		subscription.Scope = scopeOf(subscription.Owner)
		if subscription.DeliveryMethod == "" {
			subscription.DeliveryURL, subscription.DeliverySecret = baseURL+customersPath+subscription.ID, state.NewSecret()
		}
	}
	return all
}
