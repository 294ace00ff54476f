package webhook

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/signature"
)

// destination is what all of one client's deliveries to an Endpoint have in common.
type destination struct {
	client *Client
	// err says why no request can be made. It does not repeat the URL.
	err    error
	url    *url.URL
	origin httpwire.Origin
	// start is the request line and the fixed fields.
	start []byte
	// traceParent and traceState are the subscription's own such fields, which an event's replace.
	traceParent, traceState []byte
	keys                    [][]byte
	// spare saves most requests the setting up of the keys. Signing never waits, so one is enough.
	spare atomic.Pointer[signature.Signer]
	stale staleBatches
}

func (c *Client) prepared(e *outbound.Endpoint) *destination {
	d, _ := e.Prepared.Load().(*destination)
	if d == nil || d.client != c {
		d = &destination{client: c, keys: signature.Keys(e.Secret, e.PreviousSecret)}
		if d.err = d.locate(e.URL); d.err == nil {
			d.err = d.prepareHead(e, http.MethodPost, d.url)
		}
		e.Prepared.Store(d)
	}
	return d
}

func (d *destination) locate(rawURL string) (err error) {
	if d.url, err = url.Parse(rawURL); err != nil {
		return httpwire.ErrUnusableURL
	}
	if err := d.client.guard.CheckProxied(d.url); err != nil {
		return err
	}
	d.origin, err = httpwire.OriginOf(d.url)
	return err
}

func (d *destination) prepareHead(e *outbound.Endpoint, method string, u *url.URL) (err error) {
	if d.start, err = d.client.wire.AppendStart(nil, method, d.origin, u); err != nil {
		return err
	}
	fields := map[string]string{"User-Agent": "eep-stream", "EEP-Version": "0.1"}
	if e.SubscriptionID != "" {
		fields["EEP-Subscription-Id"] = e.SubscriptionID
	}
	for name, value := range e.Headers {
		fields[http.CanonicalHeaderKey(name)] = value
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		part := &d.start
		switch name {
		case "Traceparent":
			part = &d.traceParent
		case "Tracestate":
			part = &d.traceState
		}
		if *part, err = httpwire.AppendField(*part, name, fields[name]); err != nil {
			return err
		}
	}
	return nil
}

func (d *destination) takeSigner() *signature.Signer {
	if signer := d.spare.Swap(nil); signer != nil {
		return signer
	}
	return signature.NewSigner(d.keys)
}
