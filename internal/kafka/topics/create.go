package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const brokerDefault = -1

// settingsRefusal is a broker's answer that it allows no such topic.
type settingsRefusal struct {
	code    error
	message string
}

func (r settingsRefusal) Error() string {
	return fmt.Sprintf("the broker refused it (%q): %v", r.message, r.code)
}

func (r settingsRefusal) Unwrap() error { return r.code }

// create makes the topic as near to its declaration as the broker allows. It returns the settings that
// it was made with, or nil if another client was first.
func create(ctx context.Context, cl *kgo.Client, topic declaration) (map[string]string, error) {
	admin, allowed := kadm.NewClient(cl), topic.Config
	err := topic.submit(ctx, admin.CreateTopics, allowed)
	if errors.As(err, new(settingsRefusal)) {
		if allowed, err = topic.nearestAllowed(ctx, admin); err == nil {
			err = topic.submit(ctx, admin.CreateTopics, allowed)
		}
	}
	switch {
	case err == nil:
		return allowed, nil
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil, nil
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return nil, fmt.Errorf("creating topic %s: this Kafka user lacks the Create right: grant it, "+
			"or run `eep-stream topics apply` once as a user who has it: %w", topic.Name, err)
	case errors.As(err, new(settingsRefusal)):
		fix := "create it by hand, as near to topics.yaml as the broker allows"
		if topic.State {
			fix += "; it holds state, so it must have cleanup.policy=compact, and a broker without compaction cannot be used"
		}
		return nil, kafkaconn.Refusal(fmt.Errorf("creating topic %s: %w\n%s", topic.Name, err, fix))
	default:
		return nil, kafkaconn.Explain(err, "creating topic "+topic.Name)
	}
}

// noteCreation marks the topic as made with these settings, which are all that the broker allows. It adds the
// refused ones that the broker does not report either, since no comparison finds those.
func (r *Report) noteCreation(settings map[string]string) {
	r.Created = true
	topic := r.declaration
	for i, d := range r.Differences {
		if topic.advisesSetting(d) {
			r.Differences[i].Fix = ""
		}
	}
	for _, setting := range slices.Sorted(maps.Keys(topic.Config)) {
		if _, set := settings[setting]; !set && !slices.Contains(r.reported, setting) && setting != cleanupPolicy {
			r.Differences = append(r.Differences, Difference{
				Setting: setting, Have: "the broker's default", Want: topic.Config[setting], Effect: topic.effect(setting),
			})
		}
	}
	slices.SortStableFunc(r.Differences, func(a, b Difference) int { return cmp.Compare(a.Setting, b.Setting) })
}

// createRequest is kadm's CreateTopics, or its ValidateCreateTopics, which creates nothing.
type createRequest func(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)

func (d declaration) submit(ctx context.Context, request createRequest, settings map[string]string) error {
	config := make(map[string]*string, len(settings))
	for setting, value := range settings {
		config[setting] = &value
	}
	responses, err := request(ctx, d.Partitions, brokerDefault, config, d.Name)
	if err != nil {
		return err
	}
	response, err := responses.On(d.Name, nil)
	if err != nil {
		return err
	}
	for _, code := range []error{kerr.PolicyViolation, kerr.InvalidConfig, kerr.InvalidRequest, kerr.InvalidTopicException} {
		if errors.Is(response.Err, code) {
			return settingsRefusal{code, response.ErrMessage}
		}
	}
	return response.Err
}

// nearestAllowed finds by dry runs the settings nearest to the declared ones that the broker allows. It adds one
// at a time, since a refusal need not say which setting it is about. Only a state topic's compaction cannot be left out.
func (d declaration) nearestAllowed(ctx context.Context, admin *kadm.Client) (map[string]string, error) {
	allowed := map[string]string{}
	if d.State {
		allowed[cleanupPolicy] = d.Config[cleanupPolicy]
	}
	if err := d.submit(ctx, admin.ValidateCreateTopics, allowed); err != nil {
		return nil, err
	}
	for _, setting := range slices.Sorted(maps.Keys(d.Config)) {
		if _, settled := allowed[setting]; settled {
			continue
		}
		try := func(value string) error {
			allowed[setting] = value
			err := d.submit(ctx, admin.ValidateCreateTopics, allowed)
			if err != nil {
				delete(allowed, setting)
			}
			return err
		}
		var refusal settingsRefusal
		err := try(d.Config[setting])
		if errors.As(err, &refusal) {
			for _, value := range fallbacks(setting, d.Config[setting], refusal.message) {
				if err = try(value); !errors.As(err, &refusal) {
					break
				}
			}
		}
		if err != nil && !errors.As(err, &refusal) {
			return nil, err
		}
	}
	return allowed, nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// fallbacks lists the values to try in place of a refused one, nearest first. A refusal often names the limit.
func fallbacks(setting, refused, message string) []string {
	// A number further off is something else, such as the 7 of "7 days", which must not become a retention.
	const furthest = 32
	bound, numeric := numericSettings[setting]
	want, err := strconv.ParseInt(refused, 10, 64)
	if !numeric || err != nil {
		return nil
	}
	low, high := want/furthest, want-1
	if bound.isCeiling {
		low, high = want+1, want*furthest
	}
	var numbers []int64
	for _, text := range append(digits.FindAllString(message, 10), bound.serviceLimit) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && low <= n && n <= high {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	if !bound.isCeiling {
		slices.Reverse(numbers)
	}
	var values []string
	for _, n := range slices.Compact(numbers) {
		values = append(values, strconv.FormatInt(n, 10))
	}
	return values
}

// keepPossibleFixes fits the reports' fixes to what the broker allows. If the broker does not say, as to a
// user without the Create right, they stay as they are.
func keepPossibleFixes(ctx context.Context, cl *kgo.Client, reports []Report) {
	for i := range reports {
		reports[i].keepPossibleFixes(ctx, kadm.NewClient(cl))
	}
}

func (r *Report) keepPossibleFixes(ctx context.Context, admin *kadm.Client) {
	topic := r.declaration
	if !slices.ContainsFunc(r.Differences, topic.advisesSetting) {
		return
	}
	// A broker judges the settings only of a topic that does not exist.
	unused := topic
	unused.Name += ".dry-run"
	if err := unused.submit(ctx, admin.ValidateCreateTopics, topic.Config); !errors.As(err, new(settingsRefusal)) {
		return
	}
	allowed, err := unused.nearestAllowed(ctx, admin)
	if err != nil {
		return
	}
	for i := range r.Differences {
		d := &r.Differences[i]
		switch best, possible := allowed[d.Setting]; {
		case !topic.advisesSetting(*d):
		case !possible || suffices(d.Setting, d.Have, best):
			d.Fix = ""
		default:
			d.Want, d.Fix = best, topic.howToSet(d.Setting, best)
		}
	}
}
