package manage

import (
	"context"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
)

// CheckTopics compares the topics with their declarations, and changes nothing.
func (c Caller) CheckTopics(ctx context.Context) ([]topics.Report, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	return topics.Check(ctx, c.store.Client(), c.names)
}

// ApplyTopics creates the topics that are missing, and then reports as CheckTopics does.
func (c Caller) ApplyTopics(ctx context.Context) ([]topics.Report, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	return topics.Apply(ctx, c.store.Client(), c.names)
}

// AdoptTopics accepts the group and the topics as they are now, if they are fit for use, and says in words what that changed.
func (c Caller) AdoptTopics(ctx context.Context, group string) ([]string, error) {
	reports, err := c.CheckTopics(ctx)
	if err == nil {
		err = topics.Err(reports)
	}
	if err != nil {
		return nil, err
	}
	return c.store.Adopt(ctx, group)
}
