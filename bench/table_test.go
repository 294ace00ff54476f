package main

import (
	"strings"
	"testing"
)

func TestOneUnfinishedRoundMissesTheGoal(t *testing.T) {
	round := func(unfinished bool) []row {
		return []row{finding{unfinished: unfinished}.row("peak MiB", 100, atMost(300))}
	}
	for want, rounds := range map[string][][]row{
		"| yes |":                    {round(false), round(false), round(false)},
		"| **no**, did not finish |": {round(false), round(true), round(false)},
	} {
		var table strings.Builder
		if printTable(&table, rounds); !strings.HasSuffix(table.String(), want+"\n") {
			t.Errorf("the table does not end with %q:\n%s", want, &table)
		}
	}
}
