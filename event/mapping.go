package event

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	mostRules    = 32
	mostSegments = 8

	dataAttribute = "data"
)

// Mapping says where in a plain record its attributes and data are. It never changes, so decoders may share one.
type Mapping struct {
	// rules are in the order of their attributes.
	rules      []rule
	readsValue bool
}

// rule fills one attribute: from a header, from a path in the value, or with neither from the key.
type rule struct {
	attribute, source string
	header            string
	path              []string
}

// ParseMapping reads rules of the form ATTRIBUTE=SOURCE, as --wrap-from takes them. ATTRIBUTE names an attribute, an
// extension or data. SOURCE is header:NAME, key or value:PATH. Without rules the result is nil.
func ParseMapping(rules ...string) (*Mapping, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	if len(rules) > mostRules {
		return nil, fmt.Errorf("there are %d rules: give at most %d", len(rules), mostRules)
	}
	m := new(Mapping)
	for _, text := range rules {
		r, err := parseRule(text)
		if err == nil && slices.ContainsFunc(m.rules, func(other rule) bool { return other.attribute == r.attribute }) {
			err = fmt.Errorf("%s is filled twice: give each attribute one source", r.attribute)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", jsonscan.Excerpt([]byte(text)), err)
		}
		m.rules, m.readsValue = append(m.rules, r), m.readsValue || r.path != nil
	}
	slices.SortFunc(m.rules, func(a, b rule) int { return strings.Compare(a.attribute, b.attribute) })
	return m, nil
}

// String lists the rules with commas, in an order that does not depend on how they were given. It is empty for nil.
func (m *Mapping) String() string {
	if m == nil {
		return ""
	}
	rules := make([]string, len(m.rules))
	for i, r := range m.rules {
		rules[i] = r.attribute + "=" + r.source
	}
	return strings.Join(rules, ",")
}

func parseRule(text string) (rule, error) {
	attribute, source, found := strings.Cut(text, "=")
	r := rule{attribute: strings.TrimSpace(attribute), source: strings.TrimSpace(source)}
	if !found || r.attribute == "" {
		return r, errors.New("write ATTRIBUTE=SOURCE, such as id=header:id, subject=key or data=value:payload")
	}
	if err := checkAttribute(r.attribute); err != nil {
		return r, err
	}
	kind, place, _ := strings.Cut(r.source, ":")
	place = strings.TrimSpace(place)
	switch {
	case strings.ContainsFunc(place, func(c rune) bool { return c == ',' || unicode.IsControl(c) }):
		return r, errors.New("a source cannot hold a comma or a control character: give one rule at a time")
	case r.source == "key":
		return r, nil
	case kind == "key":
		return r, errors.New("the key is taken whole: write key, with nothing after it")
	case kind == "header" && place == "":
		return r, errors.New("the header has no name: write header:NAME, such as header:id")
	case kind == "header":
		r.header = place
	case kind == "value":
		r.path = strings.Split(place, ".")
		if err := checkPath(r.path); err != nil {
			return r, err
		}
	default:
		return r, errors.New("the source must be header:NAME, key or value:PATH")
	}
	r.source = kind + ":" + place
	return r, nil
}

func checkAttribute(name string) error {
	switch {
	case strings.ContainsFunc(name, func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' }):
		return errors.New("an attribute's name has only lower-case letters, digits and underscores, such as type or tenant_id")
	case name == "specversion":
		return errors.New("specversion is always 1.0: leave this rule out")
	case name == "data_base64":
		return errors.New("data_base64 is chosen by the content: fill data")
	}
	return nil
}

func checkPath(path []string) error {
	switch {
	case slices.Contains(path, ""):
		return errors.New("the path is empty or has an empty segment: write keys joined by dots, such as value:payload.id")
	case len(path) > mostSegments:
		return fmt.Errorf("the path has %d segments: use at most %d", len(path), mostSegments)
	case path[0] == "$" || path[0][0] == '/' || slices.ContainsFunc(path, func(s string) bool { return s == "*" || strings.ContainsAny(s, "[]") }):
		return errors.New("the path must name one value, by keys and indexes joined by dots, such as value:items.0.id")
	}
	return nil
}
