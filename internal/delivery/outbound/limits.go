package outbound

// StrictGrowth is the most bytes by which the strict format lengthens one envelope.
const StrictGrowth = len(`"specversion":"1.0",`)

// Limits bounds the batches of one subscription, whether a lane or a redrive makes them.
type Limits struct {
	Events    int
	BodyBytes int64
	// EventOverhead is the most that an event adds to a body besides its envelope.
	EventOverhead int64
}

// Allows reports whether that many events, with envelopes of that total size, may be one batch.
// A single event always may.
func (l Limits) Allows(events int, envelopeBytes int64) bool {
	return events <= 1 || events <= l.Events && l.bodyBytes(events, envelopeBytes) <= l.BodyBytes
}

// Filled reports whether that many events, with envelopes of that total size, leave no room for another.
func (l Limits) Filled(events int, envelopeBytes int64) bool {
	return events >= l.Events || l.bodyBytes(events, envelopeBytes) >= l.BodyBytes
}

// bodyBytes counts the opening bracket; the closing one takes the place of the last comma.
func (l Limits) bodyBytes(events int, envelopeBytes int64) int64 {
	return 1 + envelopeBytes + int64(events)*l.EventOverhead
}
