package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

type options struct {
	scenarios     []scenario
	only          contender
	own           build // from the working tree, unless -binary names it
	compared      []build
	deadline      time.Duration
	repeat        int
	scale         float64
	subscriptions int
	liveRate      int
	idle          time.Duration
	plainSecret   bool
	overTLS       bool
	realKafka     bool
	eventsFile    string
	profileDir    string
	telegrafPath  string
	telegrafForm  telegrafForm
}

// checkComparison refuses options that do not go with -compare.
func (o options) checkComparison() error {
	if o.only != "" && o.only != eepStream {
		return fmt.Errorf("-compare runs only %s: leave out -only", eepStream)
	}
	if o.own.binary != "" {
		return errors.New("-compare names its own binaries: leave out -binary")
	}
	for _, s := range o.scenarios {
		if slices.Contains(withoutDeliveryRate, s.name) || slices.Contains(namesOf(slices.Concat(cliffs, customers, console)), s.name) {
			return fmt.Errorf("-compare needs a rate of deliveries, which %s does not measure: name others with -scenarios", s.name)
		}
	}
	return nil
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	chosen := flags.String("scenarios", "all", "the scenarios to run, with commas; cliffs, customers, agents and console name those whole groups")
	binary := flags.String("binary", "", "the eep-stream binary to measure (default: a build of the working tree)")
	only := flags.String("only", "", "run just one contender: eep-stream, relay or Telegraf")
	compared := flags.String("compare", "", "two or more eep-stream binaries, with commas, to measure against the first")
	form := flags.String("telegraf-form", "json_v2/json", "Telegraf's parser (json_v2, json) and serializer (influx, json, array)")
	flags.IntVar(&o.repeat, "repeat", 1, "rounds to take the median of")
	flags.Float64Var(&o.scale, "scale", 1, "factor on the number of events")
	flags.IntVar(&o.subscriptions, "subscriptions", 100_000, "subscriptions in the scenarios many, load, churn, idle, sealed, pages and activity")
	flags.IntVar(&o.liveRate, "rate", 0, "events a second of live traffic (default: as fast as the producer can)")
	flags.DurationVar(&o.idle, "idle", 10*time.Second, "how long to watch the idle processor")
	flags.DurationVar(&o.deadline, "deadline", 2*time.Minute, "how long a trial of a cliff may take")
	flags.BoolVar(&o.plainSecret, "plain-secret", false, "use a secret without whsec_, with which eep-stream signs once and not twice")
	flags.BoolVar(&o.overTLS, "tls", false, "deliver over TLS, with a certificate made for the run")
	flags.BoolVar(&o.realKafka, "kafka", false, "use Apache Kafka, found or started as for the tests, in place of the embedded broker")
	flags.StringVar(&o.eventsFile, "events", os.Getenv("EEP_SAMPLE_EVENTS"), "a file with one CloudEvent a line, in place of synthetic events (also EEP_SAMPLE_EVENTS)")
	flags.StringVar(&o.profileDir, "profiles", "", "a folder in which to save CPU and heap profiles of eep-stream")
	flags.StringVar(&o.telegrafPath, "telegraf", "", "Telegraf's binary")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.only = contender(*only)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: name scenarios with -scenarios", flags.Arg(0))
	case o.repeat < 1 || o.scale <= 0 || o.idle <= 0 || o.liveRate < 0 || o.deadline <= 0:
		return o, errors.New("-repeat, -scale, -idle, -rate and -deadline must be above 0")
	case o.subscriptions < 1000:
		return o, errors.New("-subscriptions must be 1000 or more, since a tenth of them must hold the standard load")
	case !slices.Contains([]contender{"", eepStream, relay, telegraf}, o.only):
		return o, fmt.Errorf("-only %q: give %s, %s or %s", o.only, eepStream, relay, telegraf)
	}
	if o.scenarios, err = parseScenarios(*chosen); err != nil {
		return o, err
	}
	if *binary != "" {
		if o.own, err = parseBuild(*binary); err != nil {
			return o, err
		}
	}
	if *compared != "" {
		if o.compared, err = parseBuilds(*compared); err != nil {
			return o, err
		}
		if err := o.checkComparison(); err != nil {
			return o, err
		}
		o.only = eepStream
	}
	o.telegrafForm, err = parseTelegrafForm(*form)
	return o, err
}

func parseScenarios(list string) (chosen []scenario, err error) {
	all := slices.Concat(scenarios, cliffs, customers, agents, console)
	for name := range strings.SplitSeq(list, ",") {
		switch i := slices.Index(namesOf(all), name); {
		case name == "all":
			chosen = append(chosen, all...)
		case name == "cliffs":
			chosen = append(chosen, cliffs...)
		case name == "customers":
			chosen = append(chosen, customers...)
		case name == "agents":
			chosen = append(chosen, agents...)
		case name == "console":
			chosen = append(chosen, console...)
		case i >= 0:
			chosen = append(chosen, all[i])
		default:
			return nil, fmt.Errorf("unknown scenario %q: choose from all, cliffs, customers, agents, console, %s", name, strings.Join(namesOf(all), ", "))
		}
	}
	return chosen, nil
}

func namesOf(scenarios []scenario) (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}
