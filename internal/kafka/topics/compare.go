package topics

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Difference is one way in which a topic falls short of topics.yaml. Keeping more, or for longer, is none.
type Difference struct {
	Setting string `json:"setting"`
	Have    string `json:"have"`
	// Want is empty where taking the declared value could delete records.
	Want string `json:"want"`
	// Fatal differences would lose or reorder state, so a processor refuses to start.
	Fatal bool `json:"fatal"`
	// Effect says what the difference costs.
	Effect string `json:"effect,omitempty"`
	// Fix never deletes a record, shortens retention or lowers a limit. It is empty if the difference is to be
	// lived with, and then a processor warns of it only when it creates the topic.
	Fix string `json:"fix"`
}

func (d Difference) String() string {
	text := d.Setting + " is " + d.Have
	if d.Want != "" {
		text += ", not " + d.Want
	}
	if d.Effect != "" {
		text += ", so " + d.Effect
	}
	if d.Fix != "" {
		text += ": " + d.Fix
	}
	return text
}

// storedSetting is a setting as the broker reports it.
type storedSetting struct {
	value    string
	readOnly bool
}

// compare passes over settings that the broker does not report: not every Kafka-compatible broker has them all.
func (d declaration) compare(partitions int, stored map[string]storedSetting) []Difference {
	var differences []Difference
	if d.State && partitions > 0 && partitions != int(d.Partitions) {
		differences = append(differences, Difference{
			Setting: "the partition count", Have: strconv.Itoa(partitions), Want: strconv.Itoa(int(d.Partitions)), Fatal: true,
			Effect: "its records have no one order",
			Fix:    "Kafka cannot remove partitions, so use another --topic-prefix, or make the topic again if it is still empty",
		})
	}
	policy, policyKnown := stored[cleanupPolicy]
	if difference, differs := d.comparePolicy(policy.value); policyKnown && differs {
		differences = append(differences, difference)
	}
	for _, setting := range slices.Sorted(maps.Keys(d.Config)) {
		have, reported := stored[setting]
		switch {
		case !reported, setting == cleanupPolicy, suffices(setting, have.value, d.Config[setting]):
		case setting == retention && policyKnown && !strings.Contains(policy.value, "delete"):
			// Nothing expires from this topic.
		case d.usersOwn && setting != timestampType:
			// What the topic takes, and for how long it keeps it, is its owner's choice.
		default:
			differences = append(differences, d.shortfall(setting, have))
		}
	}
	return differences
}

func (d declaration) comparePolicy(have string) (_ Difference, differs bool) {
	difference := Difference{Setting: cleanupPolicy, Have: have, Effect: d.effect(cleanupPolicy)}
	if d.State {
		difference.Want, difference.Fatal = d.Config[cleanupPolicy], true
		difference.Fix = "if the topic holds anything but eep-stream's state, use another --topic-prefix; otherwise " +
			d.howToSet(cleanupPolicy, difference.Want)
		return difference, have != difference.Want
	}
	// Turning compaction off would let retention delete all that it has kept.
	difference.Fix = "to have them all kept, use a topic that is not compacted, " +
		"or one whose " + compactionLag + " is longer than they are needed"
	return difference, strings.Contains(have, "compact")
}

func (d declaration) shortfall(setting string, have storedSetting) Difference {
	difference := Difference{Setting: setting, Have: have.value, Want: d.Config[setting], Effect: d.effect(setting)}
	bound := numericSettings[setting]
	if !d.usersOwn && !have.readOnly && !bound.isCeiling && have.value != bound.serviceLimit {
		difference.Fix = d.howToSet(setting, difference.Want)
	}
	return difference
}

func (d declaration) howToSet(setting, value string) string {
	return fmt.Sprintf("set it with kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s=%s", d.Name, setting, value)
}

// advisesSetting reports whether the fix is just to set the wanted value.
func (d declaration) advisesSetting(difference Difference) bool {
	return difference.Fix == d.howToSet(difference.Setting, difference.Want)
}
