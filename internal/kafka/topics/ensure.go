package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	settleTimeout = 15 * time.Second
	settlePoll    = 50 * time.Millisecond
)

// Ensure makes the topics ready for a processor. It creates the missing ones if create is set, logs each harmless
// difference, and refuses the others with an error for which kafkaconn.Permanent is true.
// Several processors may call it at once.
func Ensure(ctx context.Context, cl *kgo.Client, names Names, create bool, log *slog.Logger) error {
	examine := Check
	if create {
		examine = Apply
	}
	reports, err := examine(ctx, cl, names)
	if err != nil {
		return err
	}
	for _, report := range reports {
		if report.Created {
			log.Info("created topic", "topic", report.Topic, "partitions", report.Partitions)
		}
		if report.Off != "" {
			log.Warn("a feature is off", "feature", report.Feature, "topic", report.Topic, "reason", report.Off)
		}
		for _, d := range report.Differences {
			if !d.Fatal {
				logDifference(ctx, log, report, d)
			}
		}
	}
	return Err(reports)
}

func logDifference(ctx context.Context, log *slog.Logger, report Report, d Difference) {
	level, message := slog.LevelWarn, "topic differs from topics.yaml"
	switch {
	case d.Fix != "":
	case report.Created:
		message = "the broker does not allow a setting of topics.yaml, so the topic has the nearest that it does"
	default:
		level = slog.LevelDebug
	}
	attrs := []slog.Attr{
		slog.String("topic", report.Topic), slog.String("setting", d.Setting), slog.String("have", d.Have),
		slog.String("want", d.Want), slog.String("effect", d.Effect), slog.String("fix", d.Fix),
	}
	log.LogAttrs(ctx, level, message, slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })...)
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
	createdWith := map[string]map[string]string{}
	notCreated := map[string]error{}
	for _, report := range reports {
		if report.Exists || report.Feature != "" && !report.missing {
			continue
		}
		switch settings, err := create(ctx, cl, report.declaration); {
		case err == nil:
			createdWith[report.Topic] = settings
		case report.Feature == "" || ctx.Err() != nil:
			return nil, err
		default:
			notCreated[report.Topic] = err
		}
	}
	if len(createdWith) > 0 {
		if reports, err = checkWhenSettled(ctx, cl, names, createdWith); err != nil {
			return nil, err
		}
	}
	for i, report := range reports {
		if err := notCreated[report.Topic]; err != nil && report.missing {
			reports[i].Off = strings.ReplaceAll(err.Error(), "\n", ": ")
		}
	}
	keepPossibleFixes(ctx, cl, reports)
	return reports, nil
}

// checkWhenSettled inspects the topics again while news of a creation, ours or another processor's, spreads among the brokers.
// The keys of awaited must come to exist and have leaders; its values are what create returned.
func checkWhenSettled(ctx context.Context, cl *kgo.Client, names Names, awaited map[string]map[string]string) ([]Report, error) {
	deadline := time.Now().Add(settleTimeout)
	for {
		reports, err := inspect(ctx, cl, names)
		late := time.Now().After(deadline)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
		for i, report := range reports {
			if report.declaration.taken {
				continue
			}
			settings, isAwaited := awaited[report.Topic]
			if report.Feature != "" && late {
				isAwaited = false
			}
			if settings != nil {
				reports[i].noteCreation(settings)
			}
			if isAwaited && (!report.Exists || report.leaderless) {
				err = fmt.Errorf("topic %s has no leader %s after its creation: check the brokers' health", report.Topic, settleTimeout)
			}
		}
		if err == nil {
			return reports, nil
		}
		if late {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(settlePoll):
		}
	}
}
