package topics

import (
	"bytes"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func createWith(t *testing.T, cl *kgo.Client, name string, settings ...string) {
	t.Helper()
	config := map[string]*string{}
	for _, pair := range settings {
		setting, value, _ := strings.Cut(pair, "=")
		config[setting] = &value
	}
	if _, err := kadm.NewClient(cl).CreateTopic(t.Context(), 1, -1, config, name); err != nil {
		t.Fatal(err)
	}
}

// warningsAtStart returns the lines that a starting processor warns with.
func warningsAtStart(t *testing.T, cl *kgo.Client, names Names) []string {
	t.Helper()
	var log bytes.Buffer
	if err := Ensure(t.Context(), cl, names, true, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))); err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(log.String(), func(r rune) bool { return r == '\n' })
}

// wantLines demands exactly one line for each pattern, in order.
func wantLines(t *testing.T, lines []string, patterns ...string) {
	t.Helper()
	if len(lines) != len(patterns) {
		t.Fatalf("want %d lines, got:\n%s", len(patterns), strings.Join(lines, "\n"))
	}
	for i, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(lines[i]) {
			t.Errorf("%s\ndoes not match %s", lines[i], pattern)
		}
	}
}

func TestACompactedEventsTopicGetsAWarningAndNoCommand(t *testing.T) {
	for _, topic := range []string{"orders", "eep.events"} {
		for _, policy := range []string{"compact", "compact,delete"} {
			cl := connect(t, startBroker(t))
			createWith(t, cl, topic, "cleanup.policy="+policy, "retention.ms=-1", "max.message.bytes=20000000", "message.timestamp.type=LogAppendTime")
			warnings := warningsAtStart(t, cl, NamesFor("eep.", topic))
			wantLines(t, warnings, "topic="+topic+" .*compaction removes events that are still owed")
			if strings.Contains(warnings[0], "--add-config") || strings.Contains(warnings[0], "want=") {
				t.Errorf("dangerous advice: %s", warnings[0])
			}
		}
	}
}

func TestNoAdviceCanDeleteRecords(t *testing.T) {
	command := regexp.MustCompile(`--add-config (\S+)=(\S+)`)
	declarations, err := declared(NamesFor("eep.", "orders,eep.events"))
	if err != nil {
		t.Fatal(err)
	}
	commands := 0
	for _, topic := range declarations {
		for _, policy := range []string{"delete", "compact", "compact,delete", ""} {
			for _, have := range []string{"-1", "0", "1000", "10000000", "1073741824", "9223372036854775807", "infinite"} {
				stored := map[string]storedSetting{cleanupPolicy: {value: policy}, timestampType: {value: "CreateTime"}}
				for setting := range numericSettings {
					stored[setting] = storedSetting{value: have}
				}
				for _, d := range topic.compare(3, stored) {
					if d.Effect == "" || strings.Contains(d.Fix, "delete") {
						t.Errorf("%s: %s", topic.Name, d)
					}
					advice := command.FindStringSubmatch(d.Fix)
					if advice == nil {
						continue
					}
					commands++
					before, beforeErr := strconv.ParseInt(have, 10, 64)
					after, _ := strconv.ParseInt(advice[2], 10, 64)
					raises := beforeErr == nil && before >= 0 && after > before
					needed := advice[1] == timestampType || topic.State && advice[2] == "compact"
					if topic.usersOwn || !raises && !needed {
						t.Errorf("%s: %s", topic.Name, d)
					}
				}
			}
		}
	}
	if commands == 0 {
		t.Error("no command was advised at all")
	}
}

func TestOnlyFallingShortIsWarnedOf(t *testing.T) {
	cl := connect(t, startBroker(t))
	createWith(t, cl, names.DeadLetters, "retention.ms=3600000", "max.message.bytes=20000000")
	createWith(t, cl, names.Deliveries, "retention.ms=-1")
	createWith(t, cl, names.Status, "cleanup.policy=compact", "min.compaction.lag.ms=7200000", "segment.bytes=1073741824")
	wantLines(t, warningsAtStart(t, cl, names), "topic=eep.dead-letters .*redriven only for that long.*--add-config retention.ms=2592000000")
}
