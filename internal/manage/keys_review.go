package manage

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// A shorter lapse is a leader election or a busy moment.
const keysStaleWarning = 5 * time.Second

// Review follows the keys topic until ctx ends. It logs what is valid in a new or changed key but cannot have been
// meant, and when the stored keys are being refused.
func (k *Keyring) Review(ctx context.Context) {
	s := k.service
	s.store.FollowKeys()
	var (
		reviewed  map[apikey.Hash]*Key
		file      *fileKeys
		edits     int
		lastFresh = time.Now()
		told      bool
	)
	for ticks := time.Tick(keysPoll); ; {
		_, fresh := s.store.Keys.Get("")
		if fresh && told {
			s.log.Info("stored API keys are accepted again")
		}
		if fresh || s.store.Keys.Off() {
			lastFresh, told = time.Now(), false
		} else if !told && time.Since(lastFresh) > keysStaleWarning {
			told = true
			s.log.Warn("stored API keys get a 503, as their topic cannot be read to its end in time: check Kafka", "topic", s.names.Keys)
		}
		// While the topic is being read anew, its keys have not gone.
		if nowFile, nowEdits := k.file.Load(), s.store.Keys.Edits(); nowFile != file || nowEdits != edits && fresh {
			file, edits = nowFile, nowEdits
			reviewed = k.reviewNew(ctx, *file, reviewed)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// reviewNew warns of the keys that are not among those reviewed, and returns all.
func (k *Keyring) reviewNew(ctx context.Context, file fileKeys, reviewed map[apikey.Hash]*Key) map[apikey.Hash]*Key {
	s, all, scopes := k.service, maps.Clone(file), make(map[ownedScope]bool)
	for _, r := range s.store.Keys.All() {
		if s.active(r) && all[r.Hash] == nil {
			all[r.Hash] = reviewed[r.Hash]
			if all[r.Hash] == nil {
				all[r.Hash] = storedKey(r)
			}
		}
	}
	for hash, key := range all {
		if before := reviewed[hash]; before != key && !reflect.DeepEqual(before, key) {
			s.warnOfMistakes(key)
			if key.scope != "" {
				scopes[ownedScope{key.owner, key.scope}] = true
			}
		}
	}
	if len(scopes) == 0 {
		return all
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	_ = s.store.SyncTable(ctx) // without Kafka, what the table has is still worth saying
	for owned, count := range s.countWithout(slices.Collect(maps.Keys(scopes))...) {
		s.log.Warn("a key has a scope that some of its owner's subscriptions lack, and they are not narrowed: "+
			"as an admin, give them the scope or delete them", "owner", owned.owner, "subscriptions", count)
	}
	return all
}

func (s *Service) warnOfMistakes(k *Key) {
	if k.short {
		s.log.Warn("an API key is short enough to guess: use 16 or more random characters", "owner", k.owner)
	}
	if !k.admin && len(k.sources) == 0 {
		s.log.Warn(`an API key has no sources, and cannot subscribe: list some, or "*" for all`, "owner", k.owner)
	}
	for _, tier := range k.tiers {
		if _, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Tier: tier}, s.gates()); err != nil {
			s.log.Warn("an API key has a tier that --gates does not define", "owner", k.owner, "tier", tier)
		}
	}
}

type ownedScope struct{ owner, scope string }

// countWithout counts, for each scope, its owner's subscriptions to events that have another or none.
// It leaves out the counts of 0.
func (s *Service) countWithout(scopes ...ownedScope) map[ownedScope]int {
	counts := make(map[ownedScope]int)
	for _, owned := range scopes {
		s.store.Table.EachOwnedBy(owned.owner, func(e table.Entry) {
			if e.Record == nil || e.Record.Subscription == nil {
				return
			}
			if sub := e.Record.Subscription; sub.Owner == owned.owner && sub.Feed != state.FeedNotices && e.Record.Scope != owned.scope {
				counts[owned]++
			}
		})
	}
	return counts
}
