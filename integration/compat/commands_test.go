package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNoCommandOrFlagIsGone(t *testing.T) {
	t.Parallel()
	c := commandComparison{t: t, values: map[commandFlag][]string{}}
	c.compare(nil)
	if c.commands < 2 || len(c.values) == 0 {
		t.Fatal("found no commands or no flags in the released help")
	}
	t.Logf("compared %d commands with %d different flags", c.commands, len(c.values))
}

type commandComparison struct {
	t        *testing.T
	commands int
	// values has, for each flag, some that the released binary accepts. Many commands share a flag.
	values map[commandFlag][]string
}

// compare checks a command and all below it.
func (c *commandComparison) compare(command []string) {
	t, name := c.t, strings.Join(append([]string{"eep-stream"}, command...), " ")
	c.commands++
	before, after := readHelp(t, released, command), readHelp(t, current, command)
	var settings []string
	for _, was := range before.flags {
		i := slices.IndexFunc(after.flags, func(f commandFlag) bool { return f.name == was.name })
		if i < 0 {
			t.Errorf("%s: the flag %s is gone", name, was.name)
			continue
		}
		if was.shorthand != "" && after.flags[i].shorthand != was.shorthand {
			t.Errorf("%s: %s, short for %s, is gone", name, was.shorthand, was.name)
		}
		if after.flags[i].takes != was.takes {
			t.Errorf("%s: %s took %q, and now takes %q", name, was.name, was.takes, after.flags[i].takes)
		}
		for _, value := range c.acceptedValues(command, was) {
			settings = append(settings, was.name+"="+value)
		}
	}
	if result := current.try(t, slices.Concat(command, settings, []string{"--help"})...); result.ExitCode != 0 {
		t.Errorf("%s refuses a value that the released binary takes: %s", name, result.Stderr)
	}
	for _, child := range before.children {
		if slices.Contains(after.children, child) {
			c.compare(append(slices.Clone(command), child))
		} else {
			t.Errorf("the command %s %s is gone", name, child)
		}
	}
}

// sampleValues are ordered so that the first one that a flag accepts tells its type.
var sampleValues = []string{"any text", "1,2", "1s,2s", "1s", "1MiB", "7", "127.0.0.1:1", "127.0.0.0/8", "a=b", "false"}

// acceptedValues finds out a flag's type by trying, since the help often shows a word such as "offset" in its place.
// With --help, a command parses its flags and does nothing else.
func (c *commandComparison) acceptedValues(command []string, f commandFlag) []string {
	if values, known := c.values[f]; known || f.takes == "" {
		c.values[f] = values
		return values
	}
	for _, value := range sampleValues {
		if released.try(c.t, slices.Concat(command, []string{f.name + "=" + value, "--help"})...).ExitCode == 0 {
			c.values[f] = []string{value}
			return c.values[f]
		}
	}
	// What is left takes one of a few words, which shell completion lists.
	offered := released.run(c.t, slices.Concat([]string{"__complete"}, command, []string{f.name, ""})...)
	words, _, _ := strings.Cut(offered, ":")
	c.values[f] = strings.Fields(words)
	return c.values[f]
}

type help struct {
	children []string
	flags    []commandFlag
}

type commandFlag struct {
	name, shorthand string
	takes           string // empty for a switch
}

var flagLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?  `)

func readHelp(t *testing.T, v *version, command []string) help {
	t.Helper()
	text := v.run(t, append(slices.Clone(command), "--help")...)
	var h help
	for _, match := range flagLine.FindAllStringSubmatch(text, -1) {
		h.flags = append(h.flags, commandFlag{shorthand: match[1], name: match[2], takes: match[3]})
	}
	_, list, _ := strings.Cut(text, "\nAvailable Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		h.children = append(h.children, strings.Fields(line)[0])
	}
	return h
}
