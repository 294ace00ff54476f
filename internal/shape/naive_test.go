package shape

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The twins use encoding/json, and share no code with what they check.

type naiveMember struct{ name, key, value string }

// naiveMembers returns an object's members in order, with each key also as it is written.
func naiveMembers(object string) (members []naiveMember) {
	d := json.NewDecoder(strings.NewReader(object))
	_, _ = d.Token()
	for d.More() {
		from := d.InputOffset()
		name, _ := d.Token()
		key := strings.TrimLeft(object[from:d.InputOffset()], ", \t\r\n")
		var value json.RawMessage
		_ = d.Decode(&value)
		members = append(members, naiveMember{name.(string), key, string(value)})
	}
	return members
}

func naiveElements(array string) (elements []string) {
	var raw []json.RawMessage
	_ = json.Unmarshal([]byte(array), &raw)
	for _, element := range raw {
		elements = append(elements, string(element))
	}
	return elements
}

func replacedLater(members []naiveMember, i int) bool {
	return slices.ContainsFunc(members[i+1:], func(m naiveMember) bool { return m.name == members[i].name })
}

func below(paths [][]string, name string) (rest [][]string) {
	for _, path := range paths {
		if path[0] == name {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

func naiveFields(fields []string, envelope string) string {
	var paths [][]string
	for _, path := range fields {
		paths = append(paths, strings.Split(path, ".")[1:])
	}
	var kept []string
	members := naiveMembers(envelope)
	for i, m := range members {
		if m.name != "data" && m.name != "data_base64" {
			kept = append(kept, m.key+":"+m.value)
		} else if m.name == "data" && !replacedLater(members, i) {
			if value := naiveKeep(paths, m.value); value != "null" {
				kept = append(kept, m.key+":"+value)
			}
		}
	}
	return "{" + strings.Join(kept, ",") + "}"
}

func anyEnds(paths [][]string) bool {
	return slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 })
}

func naiveKeep(paths [][]string, value string) string {
	var kept []string
	switch {
	case anyEnds(paths):
		return value
	case value[0] == '{':
		members := naiveMembers(value)
		for i, m := range members {
			rest := below(paths, m.name)
			if rest == nil || replacedLater(members, i) {
				continue
			}
			if inner := naiveKeep(rest, m.value); anyEnds(rest) || inner != "{}" && inner != "null" {
				kept = append(kept, m.key+":"+inner)
			}
		}
		return "{" + strings.Join(kept, ",") + "}"
	case value[0] == '[' && below(paths, "*") != nil:
		for _, element := range naiveElements(value) {
			kept = append(kept, naiveKeep(below(paths, "*"), element))
		}
		return "[" + strings.Join(kept, ",") + "]"
	}
	return "null"
}

func naiveLookUp(path, value string) string {
	for segment := range strings.SplitSeq(strings.Trim(path, " "), ".") {
		next := "null"
		switch value[0] {
		case '{':
			for _, m := range naiveMembers(value) {
				if m.name == segment {
					next = m.value
				}
			}
		case '[':
			for i, element := range naiveElements(value) {
				if strconv.Itoa(i) == segment {
					next = element
				}
			}
		}
		value = next
	}
	return value
}

// tokens flattens JSON, with its numbers as they are written. It returns nil if that is not valid.
func tokens(text string) (all []json.Token) {
	if !json.Valid([]byte(text)) {
		return nil
	}
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	for token, err := d.Token(); err == nil; token, err = d.Token() {
		all = append(all, token)
	}
	return all
}

var placeholderPattern = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// naiveFill works on decoded tokens, so no text can become structure in it.
func naiveFill(template, envelope string) (filled []json.Token) {
	lookUp := func(placeholder string) string { return naiveLookUp(placeholder[2:len(placeholder)-2], envelope) }
	for _, token := range tokens(template) {
		switch text, _ := token.(string); {
		case text == "":
			filled = append(filled, token)
		case placeholderPattern.FindString(text) == text:
			filled = append(filled, tokens(lookUp(text))...)
		default:
			filled = append(filled, placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) (inner string) {
				value := lookUp(placeholder)
				if json.Unmarshal([]byte(value), &inner) != nil {
					return value
				}
				return inner
			}))
		}
	}
	return filled
}
