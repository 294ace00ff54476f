package warning

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// placed is a condition that is no group, with its place.
type placed struct {
	*filter.Condition
	field string
	// group is -1 outside a group.
	group, index int
}

func (p placed) pointer() string {
	if p.group < 0 {
		return "/" + p.field + "/conditions/" + strconv.Itoa(p.index)
	}
	return "/" + p.field + "/conditions/" + strconv.Itoa(p.group) + "/conditions/" + strconv.Itoa(p.index)
}

func (l *list) checkSelection(s filter.Selection) {
	for i, pattern := range s.EventTypes {
		if strings.ContainsAny(pattern, ",|") {
			l.add("/event_types/"+strconv.Itoa(i), `%s is taken for one type: give each as an item of its own, as in ["a.b", "a.c"]`, quote(pattern))
		} else if n := len(pattern); n > 2 && pattern[n-2] == '.' && strings.ContainsRune("#>%", rune(pattern[n-1])) {
			l.add("/event_types/"+strconv.Itoa(i), "only * is a wildcard here: write %s", quote(pattern[:n-1]+"*"))
		}
	}
	if strings.HasSuffix(s.SourceDID, "*") {
		l.add("/source_did", `must equal the event's source, and * is no wildcard here: leave it out, and filter on "source" with prefix`)
	}
	// A filter and a scope have 20 conditions each.
	var room [40]placed
	required := l.checkFilter("scope", s.Scope, room[:0])
	l.checkFilter("filter", s.Filter, required)
}

// checkFilter takes the conditions that must hold anyway, and returns them with those that the filter adds.
func (l *list) checkFilter(field string, f *filter.Filter, required []placed) []placed {
	if f == nil {
		return required
	}
	required = l.checkLevel(placed{field: field, group: -1}, f.Match, f.Conditions, required)
	for i, c := range f.Conditions {
		if c.Conditions != nil {
			if with := l.checkLevel(placed{field: field, group: i}, c.Match, c.Conditions, required); f.Match == "all" {
				required = with
			}
		}
	}
	return required
}

// checkLevel is checkFilter for the conditions of one list, without the groups among them.
func (l *list) checkLevel(at placed, match string, conditions []filter.Condition, required []placed) []placed {
	all := match == "all" || len(conditions) == 1
	for i := range conditions {
		c := at
		if c.Condition, c.index = &conditions[i], i; c.Op == "" || !l.checkAlone(c) {
			continue
		}
		if j := slices.IndexFunc(required, func(other placed) bool { return neverBoth(other.Condition, c.Condition) }); j >= 0 {
			fix := `correct one, or use "in" or "match": "any" if either will do`
			if required[j].field != c.field {
				fix = "correct it, as a filter can only narrow the scope"
			}
			l.add(c.pointer(), "can never hold together with %s, on the same path: %s", required[j].pointer(), fix)
		}
		if all {
			required = append(required, c)
		} else if j := slices.IndexFunc(conditions[:i], func(other filter.Condition) bool { return alwaysEither(&other, c.Condition) }); j >= 0 {
			l.add(c.pointer(), `with "match": "any", this or condition %d holds whatever the value is: use "match": "all" if both must hold`, j)
		}
	}
	return required
}

// checkAlone reports whether the condition is sound by itself.
func (l *list) checkAlone(c placed) bool {
	if fault := pathFault(c.Path); fault != "" {
		l.addFault(c.pointer()+"/path", fault)
		return false
	}
	if fault := valueFault(c.Condition); fault != "" {
		l.addFault(c.pointer()+"/value", fault)
		return false
	}
	if c.Op == "exists" && slices.Contains(textAttributes[:3], c.Path) {
		l.add(c.pointer(), "always holds, as every event has that attribute: write %q if the key in data is meant", "data."+c.Path)
		return false
	}
	return true
}

func valueFault(c *filter.Condition) string {
	switch {
	case c.Op == "exists":
		return ""
	case c.Op != "in" && c.Op != "nin":
		if string(c.Value) == `""` && c.Op != "eq" && c.Op != "ne" {
			return "is empty, so the condition holds for every string: give the text to look for"
		}
		return operandFault(c, c.Value)
	}
	for i, operand := range jsonscan.Elements(c.Value) {
		if fault := operandFault(c, operand); fault != "" || i == longestList {
			return fault
		}
	}
	switch {
	case len(jsonscan.Trim(c.Value[1:])) > len("]"):
		return ""
	case c.Op == "in":
		return "is empty, so the condition never holds: list the values to accept"
	}
	return "is empty, so the condition always holds: list the values to leave out, or remove the condition"
}

func operandFault(c *filter.Condition, operand []byte) string {
	if !jsonscan.IsString(operand) {
		if slices.Contains(textAttributes, c.Path) && !jsonscan.IsNull(operand) {
			return "is no string, but that attribute always is one, and nothing is converted: compare it with a string, or name a key in data"
		}
		return ""
	}
	// A space may well be meant at the open end of a prefix, a suffix or a part.
	whole := c.Op == "eq" || c.Op == "ne" || c.Op == "in" || c.Op == "nin"
	if text := jsonscan.Text(operand); whole {
		if trimmed := bytes.TrimFunc(text, isInvisible); len(trimmed) > 0 && len(trimmed) < len(text) {
			return "has white space or an invisible character at one end, which is compared too: write " + jsonscan.Excerpt(trimmed)
		}
	}
	if !bytes.ContainsAny(operand, "*%^$") {
		return ""
	}
	return wildcardFault(c.Op, string(jsonscan.Text(operand)))
}

// wildcardFault lets pass what is likely to be meant as it is written: 100%, %20, a masked number, a cron line, */*.
func wildcardFault(op, text string) string {
	const cause = "is compared just as it is written, with no wildcards or regular expressions: "
	core, before, after := text, false, false
	switch {
	case text == "*" && (op == "eq" || op == "prefix"):
		return cause + `use "op": "exists" for any value`
	case op == "prefix" && len(text) > 1 && text[0] == '^', op == "suffix" && len(text) > 1 && strings.HasSuffix(text, "$") && !isAmount(text):
		return cause + "leave the anchor out"
	case strings.Contains(text, "*"):
		if core, before = strings.CutPrefix(text, ".*"); before {
			core, after = strings.CutSuffix(core, ".*")
		} else {
			core, before = strings.CutPrefix(text, "*")
			core, after = strings.CutSuffix(core, "*")
		}
		if !before && !after && strings.Count(text, "*") == 1 && !strings.Contains(text, " ") {
			return cause + "use one condition with prefix and one with suffix"
		}
	case strings.Contains(text, "%") && !isAmount(text):
		core, after = strings.CutSuffix(text, "%")
		if escaped := len(text) > 2 && madeOf(text[1:3], digits+"ABCDEFabcdef"); after || !escaped {
			core, before = strings.CutPrefix(core, "%")
		}
	}
	if !before && !after || strings.ContainsAny(core, "*%") || strings.Trim(core, "/ ") == "" {
		return ""
	}
	before, after = before || op == "suffix" || op == "contains", after || op == "prefix" || op == "contains"
	switch {
	case op == "ne" || op == "nin":
		return cause + "list the whole values to leave out"
	case !before:
		op = "prefix"
	case !after:
		op = "suffix"
	default:
		op = "contains"
	}
	return cause + `use "op": "` + op + `" with ` + quote(core)
}

// isAmount reports whether a sign at the text's end follows a number.
func isAmount(text string) bool {
	amount := strings.TrimSpace(text[:len(text)-1])
	amount = amount[strings.LastIndexByte(amount, ' ')+1:]
	return madeOf(amount, digits+".,+-")
}
