package api

import (
	"context"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/registry"
)

const logSearchTime = 3 * time.Second

type page struct {
	Subscriptions []registry.View `json:"subscriptions"`
	Count         int             `json:"count"`
	NextCursor    *string         `json:"next_cursor"`
}

func (s *server) list(ctx context.Context, c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	after, err := base64.RawURLEncoding.DecodeString(c.URL.Query().Get("cursor"))
	if err != nil {
		return refuse(http.StatusBadRequest, "cursor must be the next_cursor of the page before")
	}
	if err := s.registry.Sync(ctx); err != nil {
		return err
	}
	rest := s.registry.Select(func(stored registry.Stored) bool { return stored.ID > string(after) && c.key.sees(stored) })
	p := page{Subscriptions: []registry.View{}, Count: min(limit, len(rest))}
	for _, stored := range rest[:p.Count] {
		p.Subscriptions = append(p.Subscriptions, stored.View())
	}
	if len(rest) > limit {
		p.NextCursor = new(base64.RawURLEncoding.EncodeToString([]byte(rest[limit-1].ID)))
	}
	return reply(c.w, http.StatusOK, p)
}

func (s *server) show(ctx context.Context, c call) error {
	stored, err := s.find(ctx, c.key, c.PathValue("id"))
	if err != nil {
		return err
	}
	positions, err := s.checkpoints.Positions(ctx, s.registry.Client(), s.Names, stored.Status)
	if err != nil {
		return err
	}
	view := stored.View()
	view.Lag = registry.LagOf(positions)
	return reply(c.w, http.StatusOK, view)
}

func (s *server) deliveryLog(ctx context.Context, c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	stored, err := s.find(ctx, c.key, c.PathValue("id"))
	if err != nil {
		return err
	}
	if err := c.key.reachesStored(stored, s.Gates); err != nil {
		return err
	}
	select {
	case s.logSearches <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	log, err := s.registry.OwnAttempts(ctx, stored, limit, logSearchTime)
	<-s.logSearches
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, log)
}
