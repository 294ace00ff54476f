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

// target is a URL that requests go to: a delivery_url or a token_url.
type target struct {
	url    *url.URL
	origin httpwire.Origin
	// ownCA and ownCertificate say what the subscription's "tls" holds.
	ownCA, ownCertificate bool
}

func (c *Client) locate(rawURL string, identity *httpwire.Identity) (t target, err error) {
	if t.url, err = url.Parse(rawURL); err != nil {
		return target{}, httpwire.ErrUnusableURL
	}
	if err := c.guard.CheckProxied(t.url); err != nil {
		return target{}, err
	}
	if t.origin, err = httpwire.OriginOf(t.url); err != nil {
		return target{}, err
	}
	if identity != nil {
		t.origin, t.ownCA, t.ownCertificate = t.origin.As(identity), identity.HasAuthorities(), identity.HasCertificate()
	}
	return t, nil
}

func (t target) plain() bool { return t.url != nil && t.url.Scheme == "http" }

// destination is what all of one client's requests to an Endpoint have in common.
type destination struct {
	client   *Client
	endpoint *outbound.Endpoint
	// err says why no request can be made. It does not repeat the URL.
	err error
	target
	*credentials
	// start is the request line and the fixed fields.
	start []byte
	// traceParent and traceState are the subscription's own such fields, which an event's replace.
	traceParent, traceState []byte
	keys                    [][]byte
	// spare saves most requests the setting up of the keys. Signing never waits, so one is enough.
	spare               atomic.Pointer[signature.Signer]
	stale, unauthorized staleBatches
}

func (c *Client) prepared(e *outbound.Endpoint) *destination {
	for {
		known := e.Prepared.Load()
		if d, _ := known.(*destination); d != nil && d.client == c {
			return d
		}
		d := c.newDestination(e)
		if d.keys = signature.Keys(e.Secret, e.PreviousSecret); d.err == nil {
			d.err = d.prepareHead(e, http.MethodPost, d.url)
		}
		e.Prepared.CompareAndSwap(known, d)
	}
}

// newDestination leaves the head to its caller.
func (c *Client) newDestination(e *outbound.Endpoint) *destination {
	d := &destination{client: c, endpoint: e, credentials: c.credentialsOf(e)}
	if d.err = d.unusable; d.err == nil {
		d.target, d.err = c.locate(e.URL, d.identity)
	}
	return d
}

func (d *destination) prepareHead(e *outbound.Endpoint, method string, u *url.URL) (err error) {
	if d.start, err = d.client.wire.AppendStart(nil, method, d.origin, u); err != nil {
		return err
	}
	d.traceParent, d.traceState = nil, nil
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
