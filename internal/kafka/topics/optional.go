package topics

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// KeysOff says why the keys topic cannot be used, and what to do, or returns "" if it can.
// Kafka tells of a missing Read or Write right only when it is used.
func KeysOff(ctx context.Context, cl *kgo.Client, names Names) (string, error) {
	return off(ctx, cl, names, "keys")
}

func off(ctx context.Context, cl *kgo.Client, names Names, role string) (string, error) {
	declarations, err := declared(names)
	if err != nil {
		return "", kafkaconn.Refusal(err)
	}
	reports, err := inspectDeclared(ctx, cl, slices.DeleteFunc(declarations, func(d declaration) bool { return d.role != role }))
	if err != nil {
		return "", err
	}
	return reports[0].Off, nil
}

// judgeOptional turns what would stop a processor, were the topic needed, into the reason why its feature is off.
func (r *Report) judgeOptional() {
	isFatal := func(d Difference) bool { return d.Fatal }
	switch fatal := slices.IndexFunc(r.Differences, isFatal); {
	case r.Feature == "", r.Off != "":
	case r.declaration.taken:
		r.Off = takenReason(r.Topic)
	case !r.Exists:
		r.missing = true
		r.Off = missingReason(r.Topic)
	case fatal >= 0:
		r.Off = fmt.Sprintf("topic %s: %s", r.Topic, r.Differences[fatal])
		r.Differences = slices.DeleteFunc(r.Differences, isFatal)
	}
}

func takenReason(topic string) string {
	return "--events-topic names " + topic + ", the topic that it needs: to have both, serve the events from a topic of another name"
}

func missingReason(topic string) string {
	return "topic " + topic + " does not exist: create it with `eep-stream topics apply`"
}

func forbiddenReason(topic string) string {
	return "this Kafka user has no right to topic " + topic + ": grant those that docs/acls.md lists"
}
