package topics

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// wantOff demands that a processor starts, and that the reports give these reasons for keys and notices. "" is on.
func wantOff(t *testing.T, cl *kgo.Client, names Names, create bool, keys, notices string) {
	t.Helper()
	if err := Ensure(t.Context(), cl, names, create, quiet); err != nil {
		t.Fatal(err)
	}
	examine := Check
	if create {
		examine = Apply
	}
	reports, err := examine(t.Context(), cl, names)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{keys, notices} {
		if got := reports[len(reports)-3+i]; (got.Off == "") != (want == "") || !strings.Contains(got.Off, want) {
			t.Errorf("%s is off because %q, want %q", got.Topic, got.Off, want)
		}
	}
}

func TestOptionalTopicsNeedNoRights(t *testing.T) {
	allow := func(pattern kmsg.ACLResourcePatternType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: name, Pattern: pattern, Operation: operation, Allow: true}
	}
	var older []kfake.ACL
	for _, name := range []string{names.Events, names.Subscriptions, names.Status, names.Checkpoints, names.DeadLetters, names.Deliveries} {
		older = append(older, allow(kmsg.ACLResourcePatternTypeLiteral, name, kmsg.ACLOperationAll))
	}
	cluster := startBroker(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "pw"),
		kfake.User("PLAIN", "older", "pw", older...),
		kfake.User("PLAIN", "viewer", "pw", append(older, allow(kmsg.ACLResourcePatternTypePrefixed, "eep.", kmsg.ACLOperationDescribe))...))
	as := func(user string) *kgo.Client {
		return connect(t, cluster, kgo.SASL(plain.Auth{User: user, Pass: "pw"}.AsMechanism()))
	}

	wantOff(t, as("older"), names, true, "no right", "no right")
	wantOff(t, as("older"), names, false, "no right", "no right")
	wantOff(t, as("viewer"), names, true, "Create right", "Create right")
	wantOff(t, as("viewer"), names, false, "topics apply", "topics apply")
	wantOff(t, as("admin"), names, true, "", "")
	wantOff(t, as("viewer"), names, false, "", "")
}

func TestAnUnfitKeysTopicOnlyTurnsKeysOff(t *testing.T) {
	cl := connect(t, startBroker(t))
	createTopic(t, cl, names.Keys, 1, "delete")
	wantOff(t, cl, names, true, "cleanup.policy is delete", "")
	if off, err := KeysOff(t.Context(), cl, names); err != nil || off == "" {
		t.Errorf("got %q, %v", off, err)
	}
}

func TestAnEventsTopicKeepsTheNameOfAnOptionalOne(t *testing.T) {
	cl := connect(t, startBroker(t))
	taken := NamesFor("eep.", "eep.notices")
	if _, err := kadm.NewClient(cl).CreateTopic(t.Context(), 3, -1, nil, "eep.notices"); err != nil {
		t.Fatal(err)
	}
	wantOff(t, cl, taken, true, "", "--events-topic")
	if found, err := FindNotices(t.Context(), cl, taken); err != nil || found.NoRead == "" || found.NoWrite == "" || taken.Notices != "" {
		t.Errorf("got %+v, %v, and the name %q", found, err, taken.Notices)
	}
}
