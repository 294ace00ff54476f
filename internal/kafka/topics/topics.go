// Package topics creates the Kafka topics that topics.yaml declares, and compares existing ones with it.
package topics

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	eepstream "github.com/eep-stream/eep-stream"
)

// Names holds the full name of each topic.
type Names struct {
	// AllEvents lists the events topics as they were given, and Events is the first of that list.
	// Which of them was served first is in the stored identity.
	AllEvents []string
	Events    string

	Subscriptions, Status, Checkpoints, DeadLetters, Deliveries string
	// A deployment runs without these three, and their features are then off.
	// Each is empty if --events-topic has its name, so that nothing is ever written there.
	Keys, Notices, Activity string
}

// NamesFor puts prefix before each declared name. eventsTopics, unless it is empty, lists with commas
// topics that are used as they are.
func NamesFor(prefix, eventsTopics string) Names {
	var events []string
	for name := range strings.SplitSeq(cmp.Or(eventsTopics, prefix+"events"), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(events, name) {
			events = append(events, name)
		}
	}
	unlessTaken := func(name string) string {
		if slices.Contains(events, name) {
			return ""
		}
		return name
	}
	return Names{
		AllEvents:     events,
		Events:        events[0],
		Subscriptions: prefix + "subscriptions",
		Status:        prefix + "status",
		Checkpoints:   prefix + "checkpoints",
		DeadLetters:   prefix + "dead-letters",
		Deliveries:    prefix + "deliveries",
		Keys:          unlessTaken(prefix + "keys"),
		Notices:       unlessTaken(prefix + "notices"),
		Activity:      unlessTaken(prefix + "activity"),
	}
}

// Prefix returns the prefix that the names were made with.
func (n Names) Prefix() string { return strings.TrimSuffix(n.Subscriptions, "subscriptions") }

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// Validate refuses names that Kafka would refuse, and an events topic that eep-stream itself keeps records in.
func (n Names) Validate() error {
	const rule = "use at most 249 letters, digits, '.', '_' and '-'"
	for _, name := range []string{n.Subscriptions, n.Status, n.Checkpoints, n.DeadLetters, n.Deliveries} {
		if !legalName.MatchString(name) {
			return fmt.Errorf("--topic-prefix makes %q, which is not a Kafka topic name: %s", name, rule)
		}
		if slices.Contains(n.AllEvents, name) {
			return fmt.Errorf("--events-topic %s is one of eep-stream's own topics: name another, or use another --topic-prefix", name)
		}
	}
	for _, name := range n.AllEvents {
		if name == "" {
			// Passing over it would hide a variable that was meant to hold a name.
			return errors.New("--events-topic has an empty name in its list: write the topics with one comma between, as in orders,payments")
		}
		if !legalName.MatchString(name) || name == "." || name == ".." {
			return fmt.Errorf("--events-topic %q is not a Kafka topic name: %s, with commas between topics", name, rule)
		}
	}
	return nil
}

// declaration is one entry of topics.yaml.
type declaration struct {
	Name       string            `yaml:"name"`
	State      bool              `yaml:"state"`
	Partitions int32             `yaml:"partitions"`
	Config     map[string]string `yaml:"config"`
	// Feature, if set, makes the topic optional, and names what is off without it.
	Feature string `yaml:"feature"`

	// role is the name in topics.yaml, without the prefix.
	role string
	// usersOwn marks a topic given by --events-topic. It is never created: a misspelt name would go unnoticed.
	usersOwn bool
	// taken marks an optional topic whose name is that of an events topic.
	taken bool
}

// declared returns the entries of topics.yaml under their full names, with the events entry once for each events topic.
func declared(names Names) ([]declaration, error) {
	if err := names.Validate(); err != nil {
		return nil, err
	}
	var file struct {
		Topics []declaration `yaml:"topics"`
	}
	if err := yaml.Unmarshal([]byte(eepstream.TopicsYAML()), &file); err != nil {
		return nil, fmt.Errorf("reading the built-in topics.yaml: %w", err)
	}
	var declarations []declaration
	for _, topic := range file.Topics {
		topic.role, topic.Name = topic.Name, names.Prefix()+topic.Name
		if topic.role != "events" {
			topic.taken = slices.Contains(names.AllEvents, topic.Name)
			declarations = append(declarations, topic)
			continue
		}
		for _, name := range names.AllEvents {
			events := topic
			events.Name, events.usersOwn = name, name != topic.Name
			declarations = append(declarations, events)
		}
	}
	return declarations, nil
}
