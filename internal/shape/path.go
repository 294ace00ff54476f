package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxSegments  = 8
	maxPathBytes = 1024
)

// fieldFault says what keeps a path from being one of the fields, and the fix. It is empty for a good one.
func fieldFault(path string) string {
	if dotted, other := respell(path); other {
		segments := strings.Split(dotted, ".")
		for i, segment := range segments {
			if isIndex(segment) {
				segments[i] = "*"
			}
		}
		return "is written as JSONPath or a JSON pointer: join names with dots and use * for an array, as in " +
			quote("data."+strings.TrimPrefix(strings.Join(segments, "."), "data."))
	}
	if fault := pathFault(path); fault != "" {
		return fault
	}
	segments := strings.Split(path, ".")
	switch i := slices.IndexFunc(segments, isIndex); {
	case path == "data":
		return `is all of data: name a part of it, such as "data.id", or leave out fields`
	case segments[0] != "data":
		return fmt.Sprintf(`does not start with "data.": write %s, or remove it if it is an attribute, as those are always delivered`,
			quote("data."+path))
	case i >= 0:
		parent := strings.Join(segments[:i], ".")
		segments[i] = "*"
		return fmt.Sprintf("has an index: write %s for every element, or take all of %s if its keys are numbers",
			quote(strings.Join(segments, ".")), quote(parent))
	}
	return ""
}

// placeholderFault is fieldFault for the path in a placeholder.
func placeholderFault(path string) string {
	dotted, other := respell(path)
	first, _, _ := strings.Cut(path, ".")
	switch {
	case path == "":
		return "is empty: name a path, as in {{data.id}}"
	case strings.ContainsAny(path, "{}"):
		return "has a brace in its path: use exactly two on each side, as in {{data.id}}"
	case slices.Contains(strings.Split(dotted, "."), "*"):
		return "has a *, but takes one value: use an index, as in {{data.items.0.name}}, or the whole array"
	case other:
		return "is written as JSONPath or a JSON pointer: join names and indexes with dots, as in " + quote("{{"+dotted+"}}")
	case strings.Contains(path, "|") || strings.ContainsAny(first, "#/^!>&@() "):
		return "is not a path: there are no conditions, loops or functions, so write only a path, as in {{data.id}}"
	}
	return pathFault(path)
}

func pathFault(path string) string {
	segments := strings.Split(path, ".")
	switch {
	case len(path) > maxPathBytes:
		return fmt.Sprintf("has %d bytes: use at most %d", len(path), maxPathBytes)
	case slices.Contains(segments, ""):
		return `has an empty segment: join names with single dots, as in "data.status"`
	case len(segments) > maxSegments:
		return fmt.Sprintf("has %d segments: use at most %d", len(segments), maxSegments)
	}
	return ""
}

// respell reports whether a path is in another notation than ours, and returns its nearest spelling in ours.
func respell(path string) (dotted string, other bool) {
	switch {
	case strings.HasPrefix(path, "/data/"):
		return strings.ReplaceAll(path[1:], "/", "."), true
	case strings.HasPrefix(path, "$"), strings.Contains(path, "[") && strings.Contains(path, "]"):
		return strings.TrimLeft(brackets.Replace(path), "$."), true
	}
	return path, false
}

var brackets = strings.NewReplacer("[]", ".*", ".[", ".", "[", ".", "]", "", "'", "", `"`, "")

// isIndex reports whether a segment is a decimal number without leading zeros.
func isIndex(segment string) bool {
	return segment == "0" || segment != "" && segment[0] != '0' && strings.Trim(segment, "0123456789") == ""
}

func quote(text string) string { return jsonscan.Excerpt([]byte(text)) }
