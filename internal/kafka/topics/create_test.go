package topics

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// policy returns the message with which a service refuses a setting, or "". number is 0 for a word.
type policy func(setting, value string, number int64) string

// startService returns a broker that refuses new topics by the policy, in dry runs too.
func startService(t *testing.T, code *kerr.Error, refusal policy) (*kfake.Cluster, *kgo.Client) {
	t.Helper()
	cluster := startBroker(t, kfake.NumBrokers(1))
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		for _, config := range topic.Configs {
			number, _ := strconv.ParseInt(*config.Value, 10, 64)
			if message := refusal(config.Name, *config.Value, number); message != "" {
				return refuseCreation(request, code, message), nil, true
			}
		}
		return nil, nil, false
	})
	return cluster, connect(t, cluster)
}

func refuseCreation(request kmsg.Request, code *kerr.Error, message string) kmsg.Response {
	response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
	response.Topics = []kmsg.CreateTopicsResponseTopic{{
		Topic: request.(*kmsg.CreateTopicsRequest).Topics[0].Topic, ErrorCode: code.Code, ErrorMessage: &message,
	}}
	return response
}

// bounded names its limits, as Confluent Cloud does.
func bounded(setting, value string, number int64) string {
	if least := map[string]int64{segmentBytes: 50 << 20, segmentAge: 4 * 3600_000}[setting]; number < least {
		return fmt.Sprintf("%s cannot be %s: the least is %d", setting, value, least)
	}
	if most, capped := map[string]int64{messageBytes: 8 << 20, retention: 14 * 86400_000}[setting]; capped && number > most {
		return fmt.Sprintf("%s cannot be %s: the most is %d", setting, value, most)
	}
	return ""
}

// terse allows what MSK Serverless does, and never says what it objects to.
func terse(setting, _ string, number int64) string {
	if slices.Contains([]string{cleanupPolicy, timestampType, retention}, setting) || setting == messageBytes && number <= 8<<20 {
		return ""
	}
	return "not allowed"
}

// wantOwnSettings checks all the settings that the topic was created with.
func wantOwnSettings(t *testing.T, cl *kgo.Client, topic string, want ...string) {
	t.Helper()
	described, err := kadm.NewClient(cl).DescribeTopicConfigs(t.Context(), topic)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, config := range described[0].Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			got = append(got, config.Key+"="+config.MaybeValue())
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", topic, got, want)
	}
}

func TestCreationTakesTheLimitsThatTheBrokerNames(t *testing.T) {
	_, cl := startService(t, kerr.PolicyViolation, bounded)
	wantLines(t, warningsAtStart(t, cl, names),
		"does not allow.*eep.events setting=max.message.bytes have=8388608 .*Kafka refuses an event",
		"does not allow.*eep.checkpoints setting=max.message.bytes have=8388608 .*fewer subscriptions",
		"does not allow.*eep.checkpoints setting=segment.bytes have=52428800 .*longer to start",
		"does not allow.*eep.checkpoints setting=segment.ms have=14400000 ",
		"does not allow.*eep.dead-letters setting=max.message.bytes have=8388608 .*is cut",
		"does not allow.*eep.dead-letters setting=retention.ms have=1209600000 ",
		"does not allow.*eep.deliveries setting=retention.ms have=1209600000 ")
	wantOwnSettings(t, cl, names.Status, "cleanup.policy=compact", "min.compaction.lag.ms=3600000", "segment.bytes=67108864")
	wantOwnSettings(t, cl, names.Events,
		"cleanup.policy=delete", "max.message.bytes=8388608", "message.timestamp.type=LogAppendTime", "retention.ms=604800000")

	wantLines(t, warningsAtStart(t, cl, names))
	if listed, err := kadm.NewClient(cl).ListTopics(t.Context()); err != nil || len(listed) != 9 {
		t.Errorf("the dry runs left %v, %v", listed.Names(), err)
	}
}

func TestCreationLeavesOutWhatTheBrokerRefusesWithoutAWord(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.InvalidConfig, kerr.InvalidRequest} {
		_, cl := startService(t, code, terse)
		// The embedded broker reports min.compaction.lag.ms only where it is set, so that is named from the refusal.
		wantLines(t, warningsAtStart(t, cl, names),
			"eep.events setting=max.message.bytes", `eep.subscriptions setting=min.compaction.lag.ms have="the broker's default" .*only the last`,
			"eep.status setting=min.compaction.lag.ms", "eep.status setting=segment.bytes",
			"eep.checkpoints setting=max.message.bytes", "eep.checkpoints setting=segment.bytes", "eep.checkpoints setting=segment.ms",
			"eep.dead-letters setting=max.message.bytes")
		wantOwnSettings(t, cl, names.Checkpoints, "cleanup.policy=compact", "max.message.bytes=8388608")
		wantOwnSettings(t, cl, names.Subscriptions, "cleanup.policy=compact", "message.timestamp.type=LogAppendTime")
		wantLines(t, warningsAtStart(t, cl, names))
	}
}

func TestAdviceStopsAtWhatTheBrokerAllows(t *testing.T) {
	cluster, cl := startService(t, kerr.PolicyViolation, bounded)
	createWith(t, cl, names.DeadLetters, "retention.ms=3600000", "max.message.bytes=8388608")
	warningsAtStart(t, cl, names)
	wantLines(t, warningsAtStart(t, cl, names), "eep.dead-letters .*--add-config retention.ms=1209600000")

	// A user who may not create topics cannot ask, and is still not told to pass a limit that is well known.
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return refuseCreation(request, kerr.TopicAuthorizationFailed, ""), nil, true
	})
	wantLines(t, warningsAtStart(t, cl, names), "eep.dead-letters setting=retention.ms", "eep.deliveries setting=retention.ms")
}

func TestABrokerWithoutCompactionIsRefused(t *testing.T) {
	_, cl := startService(t, kerr.PolicyViolation, func(_, value string, _ int64) string {
		if value == "compact" {
			return "not on this plan"
		}
		return ""
	})
	wantRefusal(t, Ensure(t.Context(), cl, names, true, quiet), names.Subscriptions, "not on this plan", "cleanup.policy=compact")
	if listed, err := kadm.NewClient(cl).ListTopics(t.Context()); err != nil || listed.Has(names.Subscriptions) {
		t.Errorf("the refused start left %v, %v", listed.Names(), err)
	}
}

func TestFallbacksTakeOnlyPlausibleNumbersFromARefusal(t *testing.T) {
	for _, c := range []struct {
		setting, refused, message string
		want                      []string
	}{
		{retention, "2592000000", "at most 7 days, or 168 hours, or 604800 seconds", nil},
		{retention, "2592000000", "2592000000 is not between 86400000 and 604800000", []string{"604800000", "86400000"}},
		{messageBytes, "16777216", "at most 2097152", []string{"8388608", "2097152"}},
		{segmentBytes, "33554432", "from 104857600 to 99999999999999999999", []string{"52428800", "104857600"}},
		{timestampType, "LogAppendTime", "error 40002", nil},
	} {
		if got := fallbacks(c.setting, c.refused, c.message); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
