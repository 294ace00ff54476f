package console

import "github.com/eep-stream/eep-stream/state"

// controlKind says how a field is typed, and how that becomes JSON.
type controlKind string

const (
	kindText    controlKind = "text"
	kindNumber  controlKind = "number"
	kindNumbers controlKind = "numbers" // with commas between
	kindLines   controlKind = "lines"   // an array of strings
	kindArea    controlKind = "area"    // one string of several lines
	kindJSON    controlKind = "json"
	kindChoice  controlKind = "choice"
	kindCheck   controlKind = "check"
	kindFilter  controlKind = "filter"
	kindPairs   controlKind = "pairs" // an object of strings
)

type formOption struct{ Value, Label string }

// formField is one field of a subscription or a key.
type formField struct {
	// Name is the field's, with a dot for a member of an object.
	Name, Label, Hint, Placeholder string
	Kind                           controlKind
	Options                        []formOption
	// Default is what the control holds for a field that is left out. A ticked box holds "on".
	Default string
	// Secret means that a stored value is never shown, so an empty control keeps it. Removable adds a box that removes it.
	Secret, Removable bool
	// Sending fields are not for a saved selection. Fixed ones never change. Previewed ones select or shape.
	Sending, Fixed, Previewed    bool
	AdminOnly, NewOnly, EditOnly bool
}

type formSection struct {
	Name, Title string
	Folded      bool
	// Sending is as for a field, and holds for all of the section's. Object is set if they are the members of one.
	Sending bool
	Object  string
	Fields  []formField
}

var subscriptionSections = []formSection{
	{Name: "endpoint", Title: "Where to send", Fields: []formField{
		{Name: "delivery_method", Label: "Delivery", Kind: kindChoice, Default: state.MethodWebhook, Fixed: true, Options: []formOption{
			{state.MethodWebhook, "Send webhooks to my endpoint"}, {state.MethodSSE, "Send nothing: I will read or stream the events"}}},
		{Name: "delivery_url", Label: "Endpoint URL", Kind: kindText, Sending: true, Placeholder: "https://example.com/webhooks",
			Hint: "A new URL first gets a GET with hub.challenge, and must answer with that value."},
	}},
	{Name: "selection", Title: "Which events", Fields: []formField{
		{Name: "event_types", Label: "Event types", Kind: kindLines, Previewed: true, Placeholder: "com.example.order.*",
			Hint: "One a line. com.example.order.* takes that type and all under it, and * takes every type."},
		{Name: "source_did", Label: "Source", Kind: kindText, Previewed: true, Placeholder: "Any source"},
		{Name: "filter", Label: "Filter", Kind: kindFilter, Previewed: true,
			Hint: `Types count: the number 42 is not the text "42". For “is one of”, put commas between the values.`},
	}},
	{Name: "shape", Title: "What to send", Folded: true, Fields: []formField{
		{Name: "fields", Label: "Only these fields", Kind: kindLines, Previewed: true, Placeholder: "data.id",
			Hint: "Paths in data, one a line. With none, all of the event is sent."},
		{Name: "template", Label: "Template", Kind: kindJSON, Previewed: true, Placeholder: `{"text": "Order {{data.id}} was placed"}`,
			Hint: "JSON to send in place of the event. Not together with fields."},
		{Name: "delivery_format", Label: "Format", Kind: kindChoice, Sending: true, Default: state.FormatStructured, Options: []formOption{
			{state.FormatStructured, "CloudEvents, as JSON"}, {state.FormatStrict, "CloudEvents, strict: for their SDKs"},
			{state.FormatBinary, "CloudEvents, binary: attributes in headers"}}},
		{Name: "webhook_id", Label: "The webhook-id header", Kind: kindChoice, Sending: true, Options: []formOption{
			{state.WebhookIDUnique, "Unique to each source and event id"}, {state.WebhookIDEvent, "The event's id"}},
			Hint: "Receivers use it to drop duplicates."},
	}},
	{Name: "signing", Title: "Secret and headers", Folded: true, Sending: true, Fields: []formField{
		{Name: "delivery_secret", Label: "Signing secret", Kind: kindText, Secret: true, Placeholder: "Generated for you",
			Hint: "16 characters or more."},
		{Name: "previous_delivery_secret", Label: "Previous signing secret", Kind: kindText, Secret: true, Removable: true,
			Hint: "Also signs each request, while your endpoint moves to the new secret."},
		{Name: "headers", Label: "Headers", Kind: kindPairs, Secret: true, Hint: "Sent with every request. Their values are never shown again."},
		{Name: "verify_intent", Label: "Verify the endpoint with a challenge", Kind: kindCheck, Default: "on",
			Hint: "Only a key that may skip the challenge can turn this off."},
	}},
	{Name: "oauth2", Title: "OAuth 2", Folded: true, Sending: true, Object: "oauth2", Fields: []formField{
		{Name: "oauth2.token_url", Label: "Token URL", Kind: kindText, Hint: "Each request then carries a token from the client credentials grant."},
		{Name: "oauth2.client_id", Label: "Client id", Kind: kindText},
		{Name: "oauth2.client_secret", Label: "Client secret", Kind: kindText, Secret: true},
		{Name: "oauth2.scopes", Label: "OAuth scopes", Kind: kindLines, Hint: "One a line."},
		{Name: "oauth2.audience", Label: "Audience", Kind: kindText},
	}},
	{Name: "tls", Title: "Certificates", Folded: true, Sending: true, Object: "tls", Fields: []formField{
		{Name: "tls.ca", Label: "Authorities to trust", Kind: kindArea, Hint: "As PEM, in place of the public ones."},
		{Name: "tls.cert", Label: "Client certificate", Kind: kindArea, Hint: "As PEM."},
		{Name: "tls.key", Label: "Private key", Kind: kindArea, Secret: true, Removable: true, Hint: "As PEM, for the client certificate."},
	}},
	{Name: "pace", Title: "Batches and rate", Folded: true, Sending: true, Fields: []formField{
		{Name: "max_batch_size", Label: "Events in a request", Kind: kindNumber, Default: "1", Hint: "At most, from 1 to 1,000."},
		{Name: "max_batch_wait_ms", Label: "Wait for a batch to fill (ms)", Kind: kindNumber, Default: "1000"},
		{Name: "max_batch_bytes", Label: "Bytes in a request", Kind: kindNumber, Default: "1048576", Hint: "At most. A larger event is sent alone."},
		{Name: "max_in_flight_per_partition", Label: "Requests at once, for each partition", Kind: kindNumber, Default: "1",
			Hint: "Above 1, events may arrive out of order."},
		{Name: "max_requests_per_second", Label: "Requests a second", Kind: kindNumber, Placeholder: "No limit"},
	}},
	{Name: "failures", Title: "When a request fails", Folded: true, Sending: true, Fields: []formField{
		{Name: "on_exhausted", Label: "After the last retry", Kind: kindChoice, Default: state.Hold, Options: []formOption{
			{state.Hold, "Hold: keep the events and their order"}, {state.DeadLetter, "Make dead letters of them, and go on"}}},
		{Name: "timeout_ms", Label: "Timeout (ms)", Kind: kindNumber, Placeholder: "The service's default", Hint: "From 100 to 120,000."},
		{Name: "split_on", Label: "Halve a batch on these statuses", Kind: kindNumbers, Placeholder: "400, 413"},
	}},
	{Name: "life", Title: "Start, pause and lease", Folded: true, Fields: []formField{
		{Name: "start_from", Label: "Start from", Kind: kindText, Default: state.Now, NewOnly: true,
			Hint: "now, earliest, or a time such as 2026-01-31T12:00:00Z."},
		{Name: "seek.to", Label: "Replay from, or skip to", Kind: kindText, EditOnly: true, Placeholder: "Stay where it is",
			Hint: "now, earliest, or a time such as 2026-01-31T12:00:00Z."},
		{Name: "paused", Label: "Paused", Kind: kindCheck, Hint: "Nothing is sent, and events wait for it."},
		{Name: "lease_seconds", Label: "Lease (seconds)", Kind: kindNumber, Placeholder: "2592000, which is 30 days",
			Hint: "It expires after this long, unless it is renewed. 0 is never."},
	}},
	{Name: "more", Title: "Metadata, feed and access", Folded: true, Fields: []formField{
		{Name: "metadata", Label: "Metadata", Kind: kindPairs, Hint: "Up to 10 notes of your own."},
		{Name: "feed", Label: "Feed", Kind: kindChoice, Default: "events", Fixed: true, Previewed: true, Options: []formOption{
			{"events", "Events"}, {state.FeedNotices, "Notices about subscriptions that fail, recover or expire"}}},
		{Name: "all_owners", Label: "Notices of all owners", Kind: kindCheck, AdminOnly: true, Previewed: true},
		{Name: "tier", Label: "Tier", Kind: kindText, Previewed: true, Placeholder: "The default tier"},
		{Name: "scope", Label: "Scope", Kind: kindFilter, AdminOnly: true, Previewed: true,
			Hint: "A second filter that must hold too, and that only an admin can change."},
		{Name: "gate_proofs", Label: "Gate proofs", Kind: kindJSON, Secret: true, Removable: true, Hint: "JSON. It is stored, and grants nothing."},
	}},
}
