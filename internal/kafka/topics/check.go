package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// ErrUnfit is in every error about topics that only an operator can put right. Trying again will not help.
var ErrUnfit = errors.New("the topics are not fit for use")

// Report says how one topic compares with its declaration.
type Report struct {
	Topic       string       `json:"topic"`
	Exists      bool         `json:"exists"`
	Created     bool         `json:"created,omitempty"`
	Partitions  int          `json:"partitions"`
	Differences []Difference `json:"differences,omitempty"`
	// Feature is set for an optional topic: it names what needs the topic.
	Feature string `json:"feature,omitempty"`
	// Off says why that feature is off, and what to do. It is empty if the topic is fit for use.
	Off string `json:"off,omitempty"`

	declaration declaration
	leaderless  bool
	// missing marks an optional topic that is off only because nobody has created it.
	missing bool
	// reported lists the settings that the broker shows.
	reported []string
}

// Check compares every topic with its declaration and changes nothing.
func Check(ctx context.Context, cl *kgo.Client, names Names) ([]Report, error) {
	reports, err := inspect(ctx, cl, names)
	if err != nil {
		return nil, err
	}
	keepPossibleFixes(ctx, cl, reports)
	return reports, nil
}

func inspect(ctx context.Context, cl *kgo.Client, names Names) ([]Report, error) {
	declarations, err := declared(names)
	if err != nil {
		return nil, kafkaconn.Refusal(err)
	}
	return inspectDeclared(ctx, cl, declarations)
}

func inspectDeclared(ctx context.Context, cl *kgo.Client, declarations []declaration) ([]Report, error) {
	reports, err := lookUp(ctx, cl, declarations)
	if err == nil {
		err = compareSettings(ctx, cl, reports)
	}
	if err != nil {
		return nil, err
	}
	for i := range reports {
		reports[i].judgeOptional()
	}
	return reports, nil
}

// Err returns an error that names every missing topic and fatal difference, or nil if there is none.
// Optional topics are never in it.
func Err(reports []Report) error {
	var faults []error
	for _, report := range reports {
		switch {
		case report.Exists, report.Feature != "":
		case report.declaration.usersOwn:
			faults = append(faults, fmt.Errorf("topic %s does not exist: check --events-topic, or create the topic", report.Topic))
		default:
			faults = append(faults, fmt.Errorf("topic %s does not exist: create it with `eep-stream topics apply`", report.Topic))
		}
		for _, difference := range report.Differences {
			if difference.Fatal {
				faults = append(faults, fmt.Errorf("topic %s: %s", report.Topic, difference))
			}
		}
	}
	if faults == nil {
		return nil
	}
	return kafkaconn.Refusal(fmt.Errorf("%w:\n%w", ErrUnfit, errors.Join(faults...)))
}

// lookUp asks a broker directly: the client's cached metadata would go on calling a new topic missing.
func lookUp(ctx context.Context, cl *kgo.Client, declarations []declaration) ([]Report, error) {
	request := kmsg.NewPtrMetadataRequest()
	reports := make([]Report, len(declarations))
	for i, topic := range declarations {
		reports[i] = Report{Topic: topic.Name, Feature: topic.Feature, declaration: topic}
		if !topic.taken {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic.Name})
		}
	}
	if request.Topics == nil {
		return reports, nil // no list would ask for every topic
	}
	response, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, kafkaconn.Explain(err, "looking up the topics")
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		report := reportFor(reports, *topic.Topic)
		err := kerr.ErrorForCode(topic.ErrorCode)
		switch {
		case report == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		case err == nil, errors.Is(err, kerr.LeaderNotAvailable):
			report.Exists, report.Partitions = true, len(topic.Partitions)
			report.leaderless = err != nil || slices.ContainsFunc(topic.Partitions,
				func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 })
		case report.Feature != "" && errors.Is(err, kerr.TopicAuthorizationFailed):
			report.Off = forbiddenReason(report.Topic)
		case report.Feature != "":
			report.Off = fmt.Sprintf("topic %s cannot be looked up: %v", report.Topic, err)
		default:
			return nil, kafkaconn.Explain(err, "looking up topic "+report.Topic+" (which needs the Describe right)")
		}
	}
	return reports, nil
}

func reportFor(reports []Report, topic string) *Report {
	i := slices.IndexFunc(reports, func(r Report) bool { return r.Topic == topic && !r.declaration.taken })
	if i < 0 {
		return nil
	}
	return &reports[i]
}

// compareSettings fills in the differences of the topics that exist.
func compareSettings(ctx context.Context, cl *kgo.Client, reports []Report) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, report := range reports {
		if report.Exists {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: report.Topic,
			})
		}
	}
	if request.Resources == nil {
		return nil
	}
	response, err := request.RequestWith(ctx, cl)
	if err != nil {
		return kafkaconn.Explain(err, "reading the topics' settings")
	}
	for _, resource := range response.Resources {
		report := reportFor(reports, resource.ResourceName)
		if report == nil {
			continue
		}
		err := kerr.ErrorForCode(resource.ErrorCode)
		if errors.Is(err, kerr.TopicAuthorizationFailed) && (!report.declaration.State || report.Feature != "") {
			report.Differences = []Difference{{
				Setting: "config", Have: "hidden", Want: "readable", Fix: "grant DescribeConfigs on the topic to have it checked",
			}}
			continue
		}
		if err != nil && report.Feature != "" && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			report.Off = fmt.Sprintf("the settings of topic %s cannot be read: %v", report.Topic, err)
			continue
		}
		if err != nil {
			return kafkaconn.Explain(err, "reading the settings of topic "+report.Topic+" (which needs the DescribeConfigs right)")
		}
		settings := make(map[string]storedSetting, len(resource.Configs))
		for _, config := range resource.Configs {
			if config.Value != nil {
				settings[config.Name] = storedSetting{*config.Value, config.ReadOnly}
			}
		}
		report.reported = slices.Collect(maps.Keys(settings))
		report.Differences = report.declaration.compare(report.Partitions, settings)
	}
	return nil
}
