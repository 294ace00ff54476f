package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	openingOrders = 12
	// A demo that is left running slows down after busyFor, to spare the data folder.
	busyFor    = time.Hour
	busyPause  = 6 * time.Second
	quietPause = 2 * time.Minute
)

type order struct {
	Shop     string `json:"shop"`
	Order    string `json:"order"`
	Total    int    `json:"total"`
	Currency string `json:"currency"`
	Postcode string `json:"postcode"`
	Items    []item `json:"items"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

var wares = map[string][]string{
	bakery:   {"rye-loaf", "plum-tart", "bagel"},
	bookshop: {"atlas", "cookbook", "novel"},
	florist:  {"tulips", "fern", "wreath"},
}

// traffic produces the sample customers' orders.
type traffic struct {
	topic  string
	kafka  *kgo.Client
	began  time.Time
	orders int
}

// open produces enough at once for every sample subscription to show its nature, and a record that is no event.
func (t *traffic) open(ctx context.Context) error {
	return t.produce(ctx, openingOrders, &kgo.Record{Topic: t.topic, Value: []byte(`{"note":"the demo's sample of a record that is no event"}`)})
}

// keepGoing returns when ctx ends.
func (t *traffic) keepGoing(ctx context.Context) error {
	for {
		pause := busyPause
		if time.Since(t.began) > busyFor {
			pause = quietPause
		}
		if err := kafkaconn.Sleep(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
		if err := t.produce(ctx, 1); err != nil {
			return err
		}
	}
}

func (t *traffic) produce(ctx context.Context, orders int, records ...*kgo.Record) error {
	for range orders {
		placed, kinds := t.nextOrder()
		for i, kind := range kinds {
			envelope, err := envelopeOf(fmt.Sprintf("evt-%s-%d", placed.Order, i+1), kind, "order/"+placed.Order, placed)
			if err != nil {
				return err
			}
			records = append(records, &kgo.Record{Topic: t.topic, Key: []byte(placed.Shop), Value: envelope, Headers: structured})
		}
	}
	if err := t.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("producing the sample customers' events: %w", err)
	}
	return nil
}

// nextOrder returns an order and the types of its events. What the subscriptions depend on is not left to chance.
func (t *traffic) nextOrder() (order, []string) {
	shop, round := customers[t.orders%len(customers)], t.orders/len(customers)
	// Numbers go on from the clock, which runs faster than orders come, so a later demo repeats no id.
	placed := order{
		Shop: shop, Order: fmt.Sprint(t.began.Unix()%1e7*10 + int64(t.orders)), Total: 10 + round%4*25 + rand.N(15), Currency: "EUR",
	}
	t.orders++
	if lacksPostcode := round%10 == 1 || round == 2; !lacksPostcode {
		placed.Postcode = fmt.Sprint(10000 + rand.N(90000))
	}
	for _, sku := range wares[shop][rand.N(3):] {
		placed.Items = append(placed.Items, item{SKU: sku, Quantity: 1 + rand.N(4)})
	}
	if round%7 == 3 {
		return placed, []string{shopOrderPlaced, shopOrderPaid, shopOrderRefunded}
	}
	return placed, []string{shopOrderPlaced, shopOrderPaid, shopOrderShipped}
}
