package filter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A shape is a family of selections, one for each tenant, of which tenantEvent(i) meets the i-th alone.
type shape struct {
	name      string
	selection func(tenant int) Selection
}

func tenantIs(tenant int) Condition {
	return when("data.tenant", "eq", fmt.Sprintf(`"tenant-%d"`, tenant))
}

var sharedStatus = when("data.status", "in", `["published","archived"]`)

func entities(conditions ...Condition) Selection {
	s := types("com.example.entity.*")
	if len(conditions) > 0 {
		s.Filter = &Filter{"all", conditions}
	}
	return s
}

// inLongList lists one value among others that only lists with the same number have.
func inLongList(path, value string, number int) Condition {
	list := fmt.Appendf(nil, "[%q", value)
	for i := range longList {
		list = strconv.AppendInt(append(list, ','), int64(number*longList+i), 10)
	}
	return when(path, "in", string(list)+"]")
}

func amountAround(tenant int) []Condition {
	return []Condition{when("data.amount", "gt", fmt.Sprint(10*tenant)), when("data.amount", "lt", fmt.Sprint(10*tenant+10))}
}

var (
	tenantShape = shape{"tenant", func(i int) Selection { return entities(tenantIs(i)) }}
	sharedShape = shape{"shared+tenant", func(i int) Selection { return entities(sharedStatus, tenantIs(i)) }}
	scopeShape  = shape{"scope", func(i int) Selection { return within(entities(sharedStatus), tenantIs(i)) }}
)

var shapes = []shape{
	tenantShape,
	sharedShape,
	scopeShape,
	{"tenant+shared", func(i int) Selection { return entities(tenantIs(i), sharedStatus) }},
	{"prefix", func(i int) Selection {
		return entities(sharedStatus, when("subject", "prefix", fmt.Sprintf(`"tenant-%d/"`, i)))
	}},
	{"bounds", func(i int) Selection { return entities(append(amountAround(i), sharedStatus)...) }},
	{"source", func(i int) Selection {
		s := entities(sharedStatus)
		s.SourceDID = fmt.Sprintf("did:web:example.com:u:%d", i)
		return s
	}},
	{"types", func(i int) Selection { return types(fmt.Sprintf("com.example.entity.t%d.*", i)) }},
	{"paths", func(i int) Selection {
		return entities(sharedStatus, when(fmt.Sprintf("data.flags.f%d", i), "eq", "true"))
	}},
	{"any", func(i int) Selection {
		s := entities(tenantIs(i), when("subject", "prefix", fmt.Sprintf(`"tenant-%d/"`, i)))
		s.Filter.Match = "any"
		return s
	}},
	{"broad-bound+tenant", func(i int) Selection { return entities(when("data.amount", "gt", fmt.Sprint(-i)), tenantIs(i)) }},
	{"long-list", func(i int) Selection {
		return entities(sharedStatus, inLongList("data.tenant", fmt.Sprint("tenant-", i), i))
	}},
	{"shared-long-list+tenant", func(i int) Selection { return entities(inLongList("data.status", "published", 0), tenantIs(i)) }},
	{"suffix", func(i int) Selection {
		return entities(sharedStatus, when("source", "suffix", fmt.Sprintf(`":u:%d"`, i)))
	}},
	{"contains", func(i int) Selection {
		return entities(sharedStatus, when("subject", "contains", fmt.Sprintf(`"-%d/list"`, i)))
	}},
	{"star", func(i int) Selection {
		return entities(sharedStatus, when("data.tags.*", "eq", fmt.Sprintf(`"t%d"`, i)))
	}},
	{"included-bounds", func(i int) Selection {
		return entities(when("data.amount", "gte", fmt.Sprint(10*i+5)), when("data.amount", "lte", fmt.Sprint(10*i+14)))
	}},
	{"any-group", func(i int) Selection {
		return entities(sharedStatus, grouped("any", tenantIs(i), when("data.tags.*", "eq", fmt.Sprintf(`"t%d"`, i))))
	}},
	{"any-of-all-groups", func(i int) Selection {
		s := entities(grouped("all", sharedStatus, tenantIs(i)), grouped("all", append(amountAround(i), when("id", "ne", "1"))...))
		s.Filter.Match = "any"
		return s
	}},
	// Neither condition is selective, only the two together.
	{"grid", func(i int) Selection {
		return entities(when("data.row", "eq", fmt.Sprint(i/gridSide)), when("data.column", "eq", fmt.Sprint(i%gridSide)))
	}},
}

const gridSide = 100

// tenantEvent returns an envelope of 600 bytes.
func tenantEvent(tenant int) []byte {
	text := fmt.Sprintf(`{"specversion":"1.0","id":"evt-%08[1]d","source":"did:web:example.com:u:%[1]d",`+
		`"type":"com.example.entity.t%[1]d.updated","subject":"tenant-%[1]d/listing/42","time":"2026-01-02T03:04:05Z",`+
		`"datacontenttype":"application/json","eep_version":"0.1","data":{"title":"A bright flat near the station",`+
		`"status":"published","tenant":"tenant-%[1]d","amount":%[2]d,"currency":"EUR","row":%[3]d,"column":%[4]d,`+
		`"flags":{"f%[1]d":true},"tags":["flat","t%[1]d"],"owner":{"name":"Alex Doe","verified":true},"description":"`,
		tenant, 10*tenant+5, tenant/gridSide, tenant%gridSide)
	return []byte(text + strings.Repeat("Lorem ipsum. ", 20)[:600-len(text)-3] + `"}}`)
}

func (s shape) index(tb testing.TB, tenants int) *Index {
	tb.Helper()
	index := NewIndex()
	for i := range tenants {
		index.Put(int64(i), compile(tb, s.selection(i), nil))
	}
	return index
}

func checkMatchesOnly(tb testing.TB, m *Matcher, tenant int) {
	tb.Helper()
	if got := match(tb, m, tenantEvent(tenant)); !slices.Equal(got, []int64{int64(tenant)}) {
		tb.Fatalf("the event of tenant %d matched %v", tenant, got)
	}
}
