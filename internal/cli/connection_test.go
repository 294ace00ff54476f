package cli

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// parsedConnection reads the Kafka flags as a command does: from args, and then from the environment.
func parsedConnection(t *testing.T, args ...string) *connection {
	t.Helper()
	cmd := &cobra.Command{}
	c := addConnectionFlags(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if err := flagsFromEnvironment(cmd.Flags()); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEventsTopicTakesAList(t *testing.T) {
	for _, c := range []struct {
		variable   string
		args, want []string
	}{
		{"", nil, []string{"eep.events"}},
		{"", []string{"--events-topic="}, []string{"eep.events"}},
		{"", []string{"--events-topic=a", "--events-topic=b"}, []string{"a", "b"}},
		{"", []string{"--events-topic=b, a", "--events-topic=c,b"}, []string{"b", "a", "c"}},
		{"a,b", nil, []string{"a", "b"}},
		{"a,b", []string{"--events-topic=c"}, []string{"c"}},
	} {
		t.Setenv("EEP_EVENTS_TOPIC", c.variable)
		if got := parsedConnection(t, c.args...).names().AllEvents; !slices.Equal(got, c.want) {
			t.Errorf("%q with the variable %q: got %q, want %q", c.args, c.variable, got, c.want)
		}
	}
}

func TestTheRackIsGivenToEveryClient(t *testing.T) {
	_, opts, err := parsedConnection(t, "--kafka-rack=zone-b").settings()
	if err != nil {
		t.Fatal(err)
	}
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(vacatedAddress(t)))...)
	if err != nil {
		t.Fatal(err)
	}
	defer cl.Close()
	if rack := cl.OptValue(kgo.Rack); rack != "zone-b" {
		t.Errorf("the rack is %q", rack)
	}
}
