package manage

// Limits bounds what a key's owner may have and do. Zero is no limit.
type Limits struct {
	Subscriptions     int `json:"subscriptions"`
	SubscriptionBytes int `json:"subscription_bytes"`
	// These three count on each processor alone.
	CallsPerMinute int `json:"calls_per_minute"`
	Readers        int `json:"readers"`
	ReplaysPerHour int `json:"replays_per_hour"`
}
