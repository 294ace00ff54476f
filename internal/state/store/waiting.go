package store

// OpenRequestsOf returns the ids of a subscription's on-demand requests that have not ended, as far as
// the checkpoints topic has been read.
func (s *Store) OpenRequestsOf(subscription string) []string {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	var ids []string
	for id, update := range s.requests.open {
		if update.Request.Subscription == subscription {
			ids = append(ids, id)
		}
	}
	return ids
}
