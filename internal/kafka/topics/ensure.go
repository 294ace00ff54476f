package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	settleTimeout = 15 * time.Second
	settlePoll    = 50 * time.Millisecond
	brokerDefault = -1
)

// Ensure makes the topics ready for a processor. It creates the missing ones if create is set, logs each harmless
// difference, and refuses the others with an error for which kafkaconn.Permanent is true.
// Several processors may call it at once.
func Ensure(ctx context.Context, cl *kgo.Client, names Names, create bool, log *slog.Logger) error {
	inspect := Check
	if create {
		inspect = Apply
	}
	reports, err := inspect(ctx, cl, names)
	if err != nil {
		return err
	}
	for _, report := range reports {
		if report.Created {
			log.Info("created topic", "topic", report.Topic, "partitions", report.Partitions)
		}
		for _, d := range report.Differences {
			if !d.Fatal {
				log.Warn("topic differs from topics.yaml",
					"topic", report.Topic, "setting", d.Setting, "have", d.Have, "want", d.Want, "fix", d.Fix)
			}
		}
	}
	return Err(reports)
}

// Apply creates the missing topics, waits until they have leaders, and then reports as Check does.
// It never alters a topic that exists.
func Apply(ctx context.Context, cl *kgo.Client, names Names) ([]Report, error) {
	reports, err := checkWhenSettled(ctx, cl, names, nil)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(reports, func(r Report) bool { return !r.Exists && r.declaration.usersOwn }) {
		// The name is probably misspelt; leave nothing behind.
		return nil, Err(slices.DeleteFunc(reports, func(r Report) bool { return !r.declaration.usersOwn }))
	}
	createdHere := map[string]bool{}
	for _, report := range reports {
		if !report.Exists {
			if createdHere[report.Topic], err = create(ctx, cl, report.declaration); err != nil {
				return nil, err
			}
		}
	}
	if len(createdHere) == 0 {
		return reports, nil
	}
	return checkWhenSettled(ctx, cl, names, createdHere)
}

// create reports false if another client was first.
func create(ctx context.Context, cl *kgo.Client, topic declaration) (bool, error) {
	config := make(map[string]*string, len(topic.Config))
	for setting, value := range topic.Config {
		config[setting] = &value
	}
	response, err := kadm.NewClient(cl).CreateTopic(ctx, topic.Partitions, brokerDefault, config, topic.Name)
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, kerr.TopicAlreadyExists):
		return false, nil
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return false, fmt.Errorf("creating topic %s: this Kafka user lacks the Create right: grant it, "+
			"or run `eep-stream topics apply` once as a user who has it: %w", topic.Name, err)
	case errors.Is(err, kerr.PolicyViolation), errors.Is(err, kerr.InvalidConfig), errors.Is(err, kerr.InvalidTopicException):
		return false, kafkaconn.Refusal(fmt.Errorf("creating topic %s: the broker refused it (%q): "+
			"create it by hand, as near to topics.yaml as the broker allows: %w", topic.Name, response.ErrMessage, err))
	default:
		return false, kafkaconn.Explain(err, "creating topic "+topic.Name)
	}
}

// checkWhenSettled repeats Check while news of a creation, ours or another processor's, spreads among the brokers.
// The keys of awaited must come to exist and have leaders; its values say whether we created them.
func checkWhenSettled(ctx context.Context, cl *kgo.Client, names Names, awaited map[string]bool) ([]Report, error) {
	deadline := time.Now().Add(settleTimeout)
	for {
		reports, err := Check(ctx, cl, names)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
		for i, report := range reports {
			created, isAwaited := awaited[report.Topic]
			reports[i].Created = created
			if isAwaited && (!report.Exists || report.leaderless) {
				err = fmt.Errorf("topic %s has no leader %s after its creation: check the brokers' health", report.Topic, settleTimeout)
			}
		}
		if err == nil {
			return reports, nil
		}
		if time.Now().After(deadline) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(settlePoll):
		}
	}
}
