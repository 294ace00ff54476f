package processor

import (
	"context"
	"log/slog"

	"github.com/eep-stream/eep-stream/processor/internal/registrar"
	"github.com/eep-stream/eep-stream/state"
)

// The rest of a large round is only counted: the status topic has it all.
const loggedPerRound = 20

// logStatuses says what an operator would want to know of the statuses just written.
func (p *Processor) logStatuses(writes []registrar.Write) {
	for _, w := range writes[:min(len(writes), loggedPerRound)] {
		if w.Status == nil {
			p.log.Info("subscription deleted", "subscription", w.ID[:min(len(w.ID), 128)])
			continue
		}
		s, level := &w.Status.Status, slog.LevelInfo
		attrs := []slog.Attr{slog.String("subscription", s.SubscriptionID), slog.Int64("revision", s.Revision)}
		if s.Reason != "" {
			attrs = append(attrs, slog.String("reason", string(s.Reason)))
		}
		if s.Error != nil {
			level, attrs = slog.LevelWarn, append(attrs, slog.String("error", s.Error.Error()))
		}
		message := "subscription " + string(s.Status)
		if s.LastError != "" {
			level = slog.LevelWarn
			attrs = append(attrs, slog.String("last_error", s.LastError), slog.Int("failure_count", s.FailureCount))
			if s.Status == state.Active {
				message = "subscription failing"
			}
		}
		p.log.LogAttrs(context.Background(), level, message, attrs...)
	}
	if more := len(writes) - loggedPerRound; more > 0 {
		p.log.Info("more statuses written", "count", more)
	}
}
