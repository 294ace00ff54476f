package state

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/internal/text/suggest"
)

const maxExcerptRunes = 64

// jsonValue is valid JSON without white space around it. Its methods read it as one type, and point
// their problems at the value itself; each enclosing value then puts its own step in front.
type jsonValue []byte

func (v jsonValue) isNull() bool { return jsonscan.IsNull(v) }

func (v jsonValue) isNumber() bool { return v[0] == '-' || v[0] >= '0' && v[0] <= '9' }

func (v jsonValue) text() (string, *Problem) {
	if !jsonscan.IsString(v) {
		return "", v.wrongType("a string")
	}
	return string(jsonscan.Text(v)), nil
}

// nonEmptyText is for fields whose empty value would be taken for an absent one.
func (v jsonValue) nonEmptyText() (string, *Problem) {
	text, problem := v.text()
	if problem == nil && text == "" {
		return "", invalid("", "must not be empty: give a value or leave the field out")
	}
	return text, problem
}

func (v jsonValue) oneOf(choices ...string) (string, *Problem) {
	text, problem := v.text()
	if problem != nil {
		return "", problem
	}
	if i := slices.Index(choices, text); i >= 0 {
		return choices[i], nil
	}
	return "", invalid("", "unknown value %q: use %s", excerpt(text), strings.Join(choices, " or "))
}

func (v jsonValue) boolean() (bool, *Problem) {
	if v[0] != 't' && v[0] != 'f' {
		return false, v.wrongType("true or false")
	}
	return v[0] == 't', nil
}

func (v jsonValue) wholeNumber(lowest, highest int) (int, *Problem) {
	if !v.isNumber() {
		return 0, v.wrongType("a number")
	}
	number, err := strconv.ParseFloat(string(v), 64)
	inRange := err == nil && number >= float64(lowest) && number <= float64(highest)
	// Comparing digits finds a fraction too small for a float64 to hold.
	if !inRange || number != math.Trunc(number) || significantDigits(string(v)) != significantDigits(strconv.Itoa(int(number))) {
		return 0, invalid("", "must be a whole number from %d to %d, not %s", lowest, highest, excerpt(string(v)))
	}
	return int(number), nil
}

func significantDigits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// fields calls set for each member of an object, which may have each of at most 64 known names once.
func (v jsonValue) fields(known []string, set func(name string, v jsonValue) *Problem) *Problem {
	if v[0] != '{' {
		return v.wrongType("an object")
	}
	var seen uint64
	for member := range jsonscan.Members(v) {
		i := slices.Index(known, string(member.Name))
		if i < 0 {
			return unknownField(string(member.Name), known)
		}
		if seen&(1<<i) != 0 {
			return invalid("", "the field %q is repeated: keep one", known[i]).under(known[i])
		}
		seen |= 1 << i
		if problem := set(known[i], member.Value); problem != nil {
			return problem.under(known[i])
		}
	}
	return nil
}

func unknownField(name string, known []string) *Problem {
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return invalid("", "unknown field %q: did you mean %q?", excerpt(name), nearest).under(name)
	}
	return invalid("", "unknown field %q: use %s", excerpt(name), strings.Join(known, ", ")).under(name)
}

// textsByName reads an object of strings. check, if not nil, validates each member first.
func (v jsonValue) textsByName(limit int, check func(name string, v jsonValue) *Problem) (map[string]string, *Problem) {
	if v[0] != '{' {
		return nil, v.wrongType("an object of strings")
	}
	var texts map[string]string
	for member := range jsonscan.Members(v) {
		if len(texts) == limit {
			return nil, invalid("", "must have at most %d entries", limit)
		}
		name := string(member.Name)
		if _, repeated := texts[name]; repeated {
			return nil, invalid("", "is repeated: keep one").under(name)
		}
		if check != nil {
			if problem := check(name, member.Value); problem != nil {
				return nil, problem
			}
		}
		text, problem := jsonValue(member.Value).text()
		if problem != nil {
			return nil, problem.under(name)
		}
		if texts == nil {
			texts = map[string]string{}
		}
		texts[name] = text
	}
	return texts, nil
}

func (v jsonValue) wrongType(wanted string) *Problem {
	found := "a number"
	switch v[0] {
	case '{':
		found = "an object"
	case '[':
		found = "an array"
	case '"':
		found = "a string"
	case 't', 'f':
		found = "a boolean"
	case 'n':
		found = "null"
	}
	return invalid("", "must be %s, not %s", wanted, found)
}

// under moves the problem's pointer below the member or index called step.
func (p *Problem) under(step string) *Problem {
	p.Pointer = jsonscan.Pointer(excerpt(step)) + p.Pointer
	return p
}

// excerpt makes a user's text short and printable.
func excerpt(text string) string {
	var shown []rune
	for _, r := range text {
		if len(shown) == maxExcerptRunes {
			return string(shown) + "…"
		}
		if !unicode.IsPrint(r) {
			r = unicode.ReplacementChar
		}
		shown = append(shown, r)
	}
	return string(shown)
}
