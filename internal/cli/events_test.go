package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// eventLog is a `dev` to read from.
type eventLog struct {
	t      *testing.T
	broker string
}

func newEventLog(t *testing.T, args ...string) eventLog {
	dev := launchDev(t, t.TempDir(), args...)
	return eventLog{t, dev.says(`Kafka is at (\S+),`)}
}

func (l eventLog) launch(stdin string, args ...string) *invocation {
	return launch(l.t, stdin, append(args, "--brokers", l.broker)...)
}

func (l eventLog) list(args ...string) *invocation {
	return l.launch("", append([]string{"events", "list"}, args...)...)
}

func (l eventLog) publish(lines string) { l.launch(lines, "publish").exits(0) }

// numberedOrders returns events of one source, and so of one partition.
func numberedOrders(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, `{"specversion":"1.0","id":"o%d","source":"shop","type":"order.%s","subject":"s%d","data":{"n":%d,"big":12345678901234567890}}`+"\n",
			n, []string{"even", "odd"}[n%2], n, n)
	}
	return lines.String()
}

func (in *invocation) cursor() string { return in.says(`go on with --cursor (\S+)\n`) }

func TestEventsListSelectsAndGoesOnFromItsCursor(t *testing.T) {
	l := newEventLog(t)
	l.list().exits(0, "no events").prints("")
	l.publish(numberedOrders(1, 2500))

	first := l.list().exits(0, "100 events, and the log has more")
	first.prints(numberedOrders(1, 100))
	second := l.list("--cursor", first.cursor(), "--limit", "1200").exits(0)
	second.prints(numberedOrders(101, 1300))
	rest := l.list("--cursor", second.cursor(), "--limit", "0").exits(0, "1200 events; go on")
	rest.prints(numberedOrders(1301, 2500))

	for args, want := range map[string]string{
		"--order desc --limit 2":                numberedOrders(2500, 2500) + numberedOrders(2499, 2499),
		"--since o7 --until o9":                 numberedOrders(8, 9),
		"--until o1500 --limit 0":               numberedOrders(1, 1500),
		"--events order.even,other.* --limit 1": numberedOrders(2, 2),
		"--id o5 --from 1h":                     numberedOrders(5, 5),
		"--subject s6 --source shop":            numberedOrders(6, 6),
		"--source bank":                         "",
		"--from now":                            "",
		"--id o1 --fields data.n":               strings.Replace(numberedOrders(1, 1), `,"big":12345678901234567890`, "", 1),
		`--filter {"match":"all","conditions":[{"path":"data.n","op":"gte","value":2499}]}`: numberedOrders(2499, 2500),
	} {
		l.list(strings.Fields(args)...).exits(0).prints(want)
	}

	waiting := l.list("--cursor", rest.cursor(), "--wait", "1m")
	l.publish(numberedOrders(2501, 2501))
	waiting.exits(0).prints(numberedOrders(2501, 2501))

	l.list("--cursor", "nonsense").exits(exitUsage, "--cursor: is damaged")
	l.list("--filter", `{"match":"all","conditions":[{"path":"id","op":"like"}]}`).exits(exitUsage, "--filter, at /conditions/0/op")
	l.list("--since", "90m").exits(exitFailure, "no event with the id", "--from 90m")
	l.list("--subscription", "absent").exits(exitFailure, "no subscription")
	l.list("--topic-prefix", "absent.").exits(exitFailure, "absent.")
}

func TestEventsListReadsAsTheProcessorsDo(t *testing.T) {
	gates := saved(t, "gates.yaml", "{default_tier: free, tiers: {free: [order.odd], paid: [order.*]}}")
	l := newEventLog(t, "--gates", gates)
	l.publish(numberedOrders(1, 2))
	l.launch(`{"subscription_id": "s", "event_types": ["*"], "tier": "paid", "delivery_method": "sse", "start_from": "earliest",
		"template": {"n": "{{data.n}}"}}`,
		"subscriptions", "apply", "-").exits(0)

	l.list("--gates", gates).exits(0).prints(numberedOrders(1, 1))
	l.list("--gates", gates, "--tier", "paid").exits(0).prints(numberedOrders(1, 2))
	l.list("--gates", gates, "--subscription", "s").exits(0).prints("{\"n\":1}\n{\"n\":2}\n")
	l.list("--subscription", "s").exits(exitFailure, "--gates")

	producer, err := kgo.NewClient(kgo.SeedBrokers(l.broker))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "eep.events", Key: []byte("plain"), Value: []byte(`{"n":3}`)}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	l.list("--id", "plain").exits(0).prints("")
	l.list("--id", "plain", "--wrap-events", "--wrap-from", "id=key").exits(0).says(`"data":\{"n":3\}`)
}

func TestEventsTailEndsCleanlyAndMissesNothing(t *testing.T) {
	l := newEventLog(t)
	l.publish(numberedOrders(1, 2))
	tail := l.launch("", "events", "tail")
	tail.says("waiting for events")
	l.publish(numberedOrders(3, 4))
	tail.says(`"o4"`)
	tail.stopsCleanly()
	tail.prints(numberedOrders(3, 4))

	l.publish(numberedOrders(5, 9))
	limited := l.launch("", "events", "tail", "--cursor", tail.cursor(), "--limit", "2").exits(0)
	limited.prints(numberedOrders(5, 6))
	l.launch("", "events", "tail", "--cursor", limited.cursor(), "--until", "o8").exits(0).prints(numberedOrders(7, 8))
}

func TestEventsEndQuietlyWhenTheirPipeIsClosed(t *testing.T) {
	l := newEventLog(t)
	l.publish(numberedOrders(1, 3000))
	// The first fills the pipe. The second has nothing more to write.
	for _, args := range []string{"list --limit 0", "tail --since o2999"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var stderr transcript
		status := make(chan int, 1)
		go func() {
			defer writer.Close()
			status <- Execute(t.Context(), strings.Fields("events "+args+" --brokers "+l.broker), nil, writer, &stderr)
		}()
		if _, err := bufio.NewReader(reader).ReadString('\n'); err != nil {
			t.Fatalf("%s: %v: %s", args, err, &stderr)
		}
		reader.Close()
		select {
		case got := <-status:
			if got != 0 || strings.Contains(stderr.String(), "--cursor") {
				t.Errorf("%s exits %d: %s", args, got, &stderr)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s outlives its reader", args)
		}
	}
}

func TestEventsRefuseWrongUsageBeforeTheyLookForKafka(t *testing.T) {
	for args, words := range map[string]string{
		"list --from yesterday":   "now, earliest",
		"list --cursor=":          "--cursor is empty",
		"tail --events=":          "--events is empty",
		"tail --limit -1":         "0 or more",
		"list --wait 2m":          "events tail",
		"list --order up":         "asc, desc",
		"tail --tier paid":        "--gates",
		"list --wrap-from id=key": "--wrap-events",
	} {
		launch(t, "", strings.Fields("events "+args+" --brokers "+vacatedAddress(t))...).exits(exitUsage, words)
	}
}

func TestAnEventCannotCommandTheTerminal(t *testing.T) {
	const hostile = "\x1b[2J\u009b\u202e\r\n\t\x7f"
	body := "{\"specversion\": \"1.0\",\r\n\t\"data\": \"\\u001b[2J\u009b\u202e\u2028\x7f\xff" + strings.Repeat("é", 200) + "\"\n}"
	for asJSON, lines := range map[bool]int{true: 1, false: 2} {
		var out strings.Builder
		printer := newEventPrinter(&out, asJSON)
		printer.add(manage.Event{ID: hostile, Type: hostile, Body: []byte(body)})
		if err := printer.flush(""); err != nil {
			t.Fatal(err)
		}
		text := out.String()
		if strings.Count(text, "\n") != lines || strings.ContainsFunc(strings.ReplaceAll(text, "\n", ""), commandsTerminal) {
			t.Errorf("it prints %q", text)
		}
		if !asJSON && (!strings.HasSuffix(text, "é…\n") || strings.Contains(text, "specversion")) {
			t.Errorf("the table does not have just the start of the data: %s", text)
		}
	}
}

func FuzzAJSONLineMeansTheSame(f *testing.F) {
	for _, seed := range []string{"{\n\t\"a\": [1.0, \"\\n\u202e\\\\\u0085\"]\r\n}", `"\ud83d"`, "\"\xff\"", "7"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		var want, got any
		if json.Unmarshal(value, &want) != nil {
			return
		}
		line := jsonLine(value)
		if err := json.Unmarshal([]byte(line), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q became %q: %v", value, line, err)
		}
		if data := dataOf(value); !utf8.ValidString(line) || strings.ContainsFunc(line, commandsTerminal) || data != nil && !json.Valid(data) {
			t.Errorf("%q became %q, with the data %q", value, line, data)
		}
	})
}

// cutSource is a stream whose connection to Kafka has ended.
type cutSource struct{}

func (cutSource) Cursor() string { return "start" }

func (cutSource) Next(context.Context, time.Duration, func(manage.Event, string) error) error {
	return fmt.Errorf("fetching: %w", io.EOF)
}

func TestATailThatLosesKafkaIsNoSuccess(t *testing.T) {
	out := newEventPrinter(io.Discard, true)
	if err := follow(t.Context(), cutSource{}, 0, out); err == nil || out.cursor != "start" {
		t.Errorf("it ends at %q with %v", out.cursor, err)
	}
}
