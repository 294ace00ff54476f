package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func within(s Selection, scope ...Condition) Selection {
	s.Scope = &Filter{"all", scope}
	return s
}

// costlySelection is the i-th of a series that every tenantEvent would turn up as a candidate, and that none passes.
func costlySelection(i int) Selection {
	unindexed := slices.Repeat([]Condition{when("data.status", "ne", fmt.Sprint(i))}, maxConditions-1)
	never := when("data.currency", "ne", `"EUR"`)
	switch i % 4 {
	case 0:
		return all(append(unindexed, never)...)
	case 1:
		return all(when("data.amount", "gt", fmt.Sprint(-i)), never)
	case 2:
		return all(inLongList("data.status", "published", i), never)
	default:
		s := all(never, when("data.status", "eq", fmt.Sprint(i)))
		s.Filter.Match = "any"
		return s
	}
}

// Work is counted, not timed, as in TestWorkDoesNotGrowWithTheIndex.
func TestATenantsFiltersCostNothingOnOtherTenantsEvents(t *testing.T) {
	const tenants, greedy, filters = 30, 7, 1000
	for name, scopeOf := range map[string]func(tenant int) []Condition{
		"equal":     func(i int) []Condition { return []Condition{tenantIs(i)} },
		"two parts": func(i int) []Condition { return []Condition{sharedStatus, tenantIs(i)} },
		"prefix":    func(i int) []Condition { return []Condition{when("subject", "prefix", fmt.Sprintf(`"tenant-%d/"`, i))} },
		"bounds":    amountAround,
		"long list": func(i int) []Condition { return []Condition{inLongList("data.tenant", fmt.Sprint("tenant-", i), i)} },
		"negation": func(i int) []Condition {
			var others []string
			for other := range tenants {
				if other != i {
					others = append(others, fmt.Sprintf(`"tenant-%d"`, other))
				}
			}
			return []Condition{when("data.tenant", "nin", "["+strings.Join(others, ",")+"]")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			index := NewIndex()
			for i := range tenants {
				index.Put(int64(i), compile(t, within(entities(sharedStatus), scopeOf(i)...), nil))
			}
			matcher := NewMatcher(index)
			work := func() (steps [tenants]int) {
				for i := range tenants {
					matcher.candidates = 0
					checkMatchesOnly(t, matcher, i)
					steps[i] = matcher.candidates + len(matcher.reached)
				}
				return steps
			}
			before := work()
			for i := range filters {
				index.Put(int64(tenants+i), compile(t, within(costlySelection(i), scopeOf(greedy)...), nil))
			}
			for i, after := range work() {
				if i == greedy && after < filters {
					t.Errorf("the filters cost their own tenant only %d steps, so they prove little", after)
				}
				if i != greedy && after != before[i] {
					t.Errorf("an event of tenant %d took %d steps, and now takes %d", i, before[i], after)
				}
			}
			for id := range int64(tenants + filters) {
				index.Delete(id)
			}
			checkEmpty(t, index)
		})
	}
}

// BenchmarkGreedyTenant times the events of 1,000 tenants with and without another tenant's 1,000 costly filters.
func BenchmarkGreedyTenant(b *testing.B) {
	const tenants = 1000
	alone, shared := scopeShape.index(b, tenants), scopeShape.index(b, tenants)
	for i := range 1000 {
		shared.Put(int64(tenants+i), compile(b, within(costlySelection(i), tenantIs(-1)), nil))
	}
	events := traffic(0, tenants)
	times := race(b, ours(b, alone, events), ours(b, shared, events))
	b.ReportMetric(times[0], "ns/event-alone")
	b.ReportMetric(times[1], "ns/event-beside")
}

func TestNoFilterWidensAScope(t *testing.T) {
	either := all(tenantIs(1), tenantIs(2), when("id", "exists", ""))
	either.Filter.Match = "any"
	for _, s := range []Selection{types("*"), either, all(when("data.tenant", "ne", "null"))} {
		s = within(s, tenantIs(1))
		if !selects(t, s, string(tenantEvent(1))) || selects(t, s, string(tenantEvent(2))) {
			t.Errorf("%s must select the event of tenant 1 alone", asJSON(t, s))
		}
	}
}

func TestAScopeHasItsOwnLimitAndPointers(t *testing.T) {
	exists := when("id", "exists", "")
	most := slices.Repeat([]Condition{exists}, 20)
	if !selects(t, within(all(most...), most...), string(tenantEvent(1))) {
		t.Error("20 conditions in each must be allowed, and hold")
	}
	for want, s := range map[string]Selection{
		"/scope/conditions: the scope has 21 conditions": within(types("*"), append(most, exists)...),
		"/scope/conditions: the scope has 0 conditions":  within(all(exists)),
		"/scope/conditions/1/op: unknown operator":       within(all(exists), exists, when("a", "regex", `"a"`)),
		"/scope/conditions/0/value/1: ":                  within(all(exists), when("a", "in", "[1, {}]")),
		"/scope/match: ":                                 {EventTypes: []string{"*"}, Scope: &Filter{Conditions: most}},
	} {
		_, compileErr := Compile(s, nil)
		for _, err := range []error{s.Validate(), compileErr} {
			if got, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(got.Error(), want) {
				t.Errorf("got %v, want %s…", err, want)
			}
		}
	}
}

func TestExplainNamesTheScopeBeforeAnyOtherStep(t *testing.T) {
	const want = `scope: condition 1 (data.tenant eq "tenant-1"): the value is "tenant-2"`
	s := within(types("other"), sharedStatus, tenantIs(1))
	if _, why, err := compile(t, s, testGates(t)).Explain(tenantEvent(2)); why != want || err != nil {
		t.Errorf("got  %s (%v)\nwant %s", why, err, want)
	}
}
