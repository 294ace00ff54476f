package warning

import (
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// pathFault says why a path finds nothing, and the fix. It is empty for a path that may find something.
func pathFault(path string) string {
	var cause string
	first, _, nested := strings.Cut(path, ".")
	switch {
	case first == "$" || first == "@" || strings.HasPrefix(first, "$[") || strings.Contains(path, "[") && strings.Contains(path, "]"):
		cause = "is written as JSONPath, but $ and brackets are taken for parts of a key"
	// Only in the first segment, since keys such as application/json are common.
	case strings.Contains(first, "/"):
		cause = "has slashes, but only dots join segments"
	case hasStraySpace(path):
		cause = "has white space beside a key, which is taken for a part of it"
	case strings.Contains(path, ",") && strings.Contains(strings.ReplaceAll(path, " ", ""), ",data."):
		return "the path " + quote(path) + " is several paths: give each on its own"
	case strings.Contains(path, "**"):
		return "the path " + quote(path) + " has **, but nothing searches at every depth: name each key, with one * for an array"
	case first == "data" || isAttribute(first, nested):
		return ""
	default:
		cause = "begins at the top of the envelope, which has only data and attributes with lower-case names and plain values"
	}
	fix := "join keys with dots, as in data.items.0.name, and test the values with conditions"
	if right, ok := respell(path); ok {
		fix = "write " + quote(right)
	}
	return "the path " + quote(path) + " " + cause + ": " + fix
}

func hasStraySpace(path string) bool {
	for segment := range strings.SplitSeq(path, ".") {
		if strings.TrimFunc(segment, isInvisible) != segment {
			return true
		}
	}
	return false
}

// isAttribute goes by CloudEvents, and by EEP, whose own attributes have underscores and may be lists.
func isAttribute(name string, nested bool) bool {
	return strings.HasPrefix(name, "eep_") || !nested && (name == "data_base64" || madeOf(name, lowerCase+digits))
}

var notation = strings.NewReplacer("[]", ".*", "[", ".", "]", "", "'", "", `"`, "", "{{", "", "}}", "")

// respell returns the path that was most likely meant. There is none for a query, a slice or a key with a dot.
func respell(path string) (string, bool) {
	for _, rest := range strings.Split(path, "[")[1:] {
		if inside, _, _ := strings.Cut(rest, "]"); strings.ContainsAny(inside, ".?(:,") || strings.HasPrefix(inside, "-") {
			return "", false
		}
	}
	if first, _, _ := strings.Cut(path, "."); strings.Contains(first, "/") && !strings.Contains(first, "[") {
		path = strings.ReplaceAll(path, "/", ".")
	}
	var segments []string
	for segment := range strings.SplitSeq(notation.Replace(path), ".") {
		if segment = strings.TrimFunc(segment, isInvisible); segment != "" && (segments != nil || segment != "$" && segment != "@") {
			segments = append(segments, segment)
		}
	}
	if len(segments) > 1 && slices.Contains([]string{"event", "envelope", "body"}, segments[0]) && isTop(segments[1]) {
		segments = segments[1:]
	}
	switch {
	case segments == nil:
		return "", false
	case strings.EqualFold(segments[0], "data") || len(segments) == 1 && isTop(segments[0]):
		segments[0] = strings.ToLower(segments[0])
	case !isAttribute(segments[0], len(segments) > 1):
		segments = slices.Insert(segments, 0, "data")
	}
	return strings.Join(segments, "."), true
}

// textAttributes are those of CloudEvents, which are all strings.
var textAttributes = []string{"id", "source", "type", "specversion", "subject", "time", "datacontenttype", "dataschema"}

func isTop(name string) bool {
	name = strings.ToLower(name)
	return name == "data" || slices.Contains(textAttributes, name)
}

func (l *list) checkShape(s *state.Subscription) {
	for i, path := range s.Fields {
		if fault := pathFault(path); fault != "" {
			l.addFault("/fields/"+strconv.Itoa(i), fault)
		}
	}
	if s.Template == nil {
		return
	}
	if jsonscan.IsString(s.Template) {
		if text := jsonscan.Trim(jsonscan.Text(s.Template)); len(text) > 1 && text[0] == '{' && text[1] != '{' && text[len(text)-1] == '}' {
			l.add("/template", "is a string that holds JSON, and is sent as one string: write the object itself, without quotation marks")
		}
	}
	l.checkTemplate("/template", s.Template)
}

func (l *list) checkTemplate(pointer string, value []byte) {
	switch value[0] {
	case '{':
		for m := range jsonscan.Members(value) {
			l.checkTemplate(under(pointer, string(m.Name)), m.Value)
		}
	case '[':
		for i, element := range jsonscan.Elements(value) {
			l.checkTemplate(under(pointer, strconv.Itoa(i)), element)
		}
	case '"':
		l.checkPlaceholders(pointer, string(jsonscan.Text(value)))
	}
}

// checkPlaceholders repeats only paths, as the rest of a template may hold a receiver's key.
func (l *list) checkPlaceholders(pointer, text string) {
	for text != "" {
		literal, rest, opened := strings.Cut(text, "{{")
		if encloses(literal, "{data.", "}") {
			l.add(pointer, "has a path in single braces, which is sent just as it is written: use two on each side, as in {{data.id}}")
		}
		var path string
		if path, text, _ = strings.Cut(rest, "}}"); opened {
			l.addFault(pointer, pathFault(strings.Trim(path, " ")))
		}
	}
}
