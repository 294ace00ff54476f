package topics

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

var (
	names = NamesFor("eep.", "")
	quiet = slog.New(slog.DiscardHandler)
)

func startBroker(t *testing.T, opts ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

func connect(t *testing.T, cluster *kfake.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.ListenAddrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cl.Close)
	return cl
}

func createTopic(t *testing.T, cl *kgo.Client, name string, partitions int32, policy string) {
	t.Helper()
	if _, err := kadm.NewClient(cl).CreateTopic(t.Context(), partitions, -1, map[string]*string{"cleanup.policy": &policy}, name); err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if !kafkaconn.Permanent(err) {
		t.Fatalf("want a permanent error, got %v", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func TestRacingProcessorsCreateTheDeclaredTopics(t *testing.T) {
	cluster := startBroker(t)
	var racers sync.WaitGroup
	for range 4 {
		cl := connect(t, cluster)
		racers.Go(func() {
			if err := Ensure(t.Context(), cl, names, true, quiet); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()

	reports, err := Check(t.Context(), connect(t, cluster), names)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int{
		names.Events: 8, names.Subscriptions: 1, names.Status: 1, names.Checkpoints: 1, names.DeadLetters: 1, names.Deliveries: 8,
		names.Keys: 1, names.Notices: 1, names.Activity: 1,
	}
	if len(reports) != len(want) {
		t.Fatalf("got %+v", reports)
	}
	for _, report := range reports {
		if !report.Exists || report.Partitions != want[report.Topic] || report.Differences != nil {
			t.Errorf("got %+v", report)
		}
	}
}

func TestAnUnfitStateTopicIsRefusedAndLeftAlone(t *testing.T) {
	for _, c := range []struct {
		topic      string
		partitions int32
		policy     string
		words      string
	}{
		{names.Subscriptions, 1, "delete", "--add-config cleanup.policy=compact"},
		{names.Status, 1, "compact,delete", "cleanup.policy is compact,delete, not compact"},
		{names.Checkpoints, 3, "compact", "partition count is 3, not 1"},
	} {
		cl := connect(t, startBroker(t))
		createTopic(t, cl, c.topic, c.partitions, c.policy)
		for range 2 {
			err := Ensure(t.Context(), cl, names, true, quiet)
			wantRefusal(t, err, c.topic, c.words)
			if !errors.Is(err, ErrUnfit) {
				t.Errorf("%v is not ErrUnfit", err)
			}
		}
	}
}

func TestTheUsersOwnTopicIsNeverCreatedAndNeedsNoSettings(t *testing.T) {
	cl := connect(t, startBroker(t))
	own := NamesFor("eep.", "orders")
	wantRefusal(t, Ensure(t.Context(), cl, own, true, quiet), "orders", "--events-topic")
	if listed, err := kadm.NewClient(cl).ListTopics(t.Context()); err != nil || len(listed) > 0 {
		t.Fatalf("a refused start left %v, %v", listed.Names(), err)
	}

	createTopic(t, cl, "orders", 3, "delete")
	var log bytes.Buffer
	if err := Ensure(t.Context(), cl, own, true, slog.New(slog.NewTextHandler(&log, nil))); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(log.String(), "topic=orders") {
		t.Errorf("a needless warning in:\n%s", &log)
	}
}

func TestOfSeveralEventsTopicsOnlyOurOwnIsCreated(t *testing.T) {
	cl := connect(t, startBroker(t))
	several := NamesFor("eep.", "orders,eep.events,payments,refunds")
	createTopic(t, cl, "orders", 3, "delete")
	wantRefusal(t, Ensure(t.Context(), cl, several, true, quiet), "payments does not exist", "refunds does not exist")
	if listed, err := kadm.NewClient(cl).ListTopics(t.Context()); err != nil || len(listed) != 1 {
		t.Fatalf("a refused start left %v, %v", listed.Names(), err)
	}

	createTopic(t, cl, "payments", 2, "delete")
	createTopic(t, cl, "refunds", 1, "delete")
	reports, err := Apply(t.Context(), cl, several)
	if err != nil {
		t.Fatal(err)
	}
	for i, partitions := range []int{3, 8, 2, 1} {
		if r := reports[i]; r.Topic != several.AllEvents[i] || r.Partitions != partitions || r.Created != (r.Topic == "eep.events") {
			t.Errorf("got %+v", r)
		}
	}
}

func TestMissingRightsAreNamed(t *testing.T) {
	allow := func(operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "eep.", Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true}
	}
	cluster := startBroker(t, kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "admin", "pw"),
		kfake.User("PLAIN", "nobody", "pw"),
		kfake.User("PLAIN", "reader", "pw", allow(kmsg.ACLOperationDescribe)),
		kfake.User("PLAIN", "processor", "pw", allow(kmsg.ACLOperationDescribe), allow(kmsg.ACLOperationDescribeConfigs)))
	ensure := func(user string, create bool) error {
		return Ensure(t.Context(), connect(t, cluster, kgo.SASL(plain.Auth{User: user, Pass: "pw"}.AsMechanism())), names, create, quiet)
	}

	wantRefusal(t, ensure("nobody", true), "eep.", "Describe right")
	wantRefusal(t, ensure("processor", true), "eep.events", "Create right")
	wantRefusal(t, ensure("processor", false), "eep.deliveries does not exist", "topics apply")
	if err := ensure("admin", true); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, ensure("reader", false), "DescribeConfigs right")
	for _, create := range []bool{false, true} {
		if err := ensure("processor", create); err != nil {
			t.Errorf("with the topics in place and create=%v: %v", create, err)
		}
	}
}

func TestValidateNames(t *testing.T) {
	for _, c := range []struct{ prefix, events, fault string }{
		{"", "", ""},
		{"team-a.eep_", "Orders.v2", ""},
		{"a b", "", "--topic-prefix"},
		{strings.Repeat("x", 240), "", "--topic-prefix"},
		{"eep.", "a/b", "--events-topic"},
		{"eep.", "eep.dead-letters", "own topics"},
		{"eep.", "orders, eep.events,orders", ""},
		{"eep.", "orders,a/b", `"a/b"`},
		{"eep.", "orders,..", `".."`},
		{"eep.", "orders,", "empty name"},
		{"eep.", "orders,eep.status", "own topics"},
	} {
		err := NamesFor(c.prefix, c.events).Validate()
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
