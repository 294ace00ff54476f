package console

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// A form is of use without its suggestions, so it does not wait long for them.
	catalogueTimeout = 3 * time.Second
	mostTypesOffered = 40
	mostPathsOffered = 400
	deepestPath      = 8
)

// previewPart has either Faults or a result. With neither, no type is chosen yet.
type previewPart struct {
	Result           *manage.Preview
	Faults, Warnings []labelledFault
}

// preview leaves the form's own faults alone, as the user is still typing.
func (f *subscriptionForm) preview(ctx context.Context, c call) *previewPart {
	draft := typedForm{sections: f.sections}
	body := previewBody(f.sections, f.values, &draft.Faults)
	if string(body["event_types"]) == "null" {
		return &previewPart{}
	}
	if len(draft.Faults.List) == 0 {
		result, err := c.caller.Preview(ctx, f.ID, encodeJSON(body))
		if err == nil {
			return &previewPart{Result: &result, Warnings: draft.labelWarnings(result.Warnings)}
		}
		draft.refuse(c.refusal(err))
	}
	return &previewPart{Faults: draft.Summary()}
}

// catalogue is what recent events suggest for a form.
type catalogue struct {
	Types   []offeredType
	Sources []string
	Paths   []offeredPath
}

type offeredType struct {
	Name   string
	Count  int
	Chosen bool
}

// offeredPath has the Type of its Example, as the filter builder names it.
type offeredPath struct{ Path, Type, Example string }

func readCatalogue(ctx context.Context, c call, form url.Values) catalogue {
	if form.Get("feed") == state.FeedNotices {
		return catalogue{}
	}
	ctx, cancel := context.WithTimeout(ctx, catalogueTimeout)
	defer cancel()
	// What keeps the catalogue away also stops the preview and the saving, which tell of it.
	types, _ := c.caller.EventTypes(ctx, manage.EventsQuery{Tier: strings.TrimSpace(form.Get("tier"))})
	return catalogueOf(types, linesOf(form.Get("event_types")))
}

func catalogueOf(types []manage.EventType, chosen []string) (offered catalogue) {
	paths, sources := map[string]offeredPath{}, map[string]bool{}
	for _, t := range types[:min(len(types), mostTypesOffered)] {
		offered.Types = append(offered.Types, offeredType{t.Type, t.Count, slices.Contains(chosen, t.Type)})
		sources[attribute(t.Sample, "source")] = true
		addPaths(paths, nil, jsonscan.Trim(t.Sample))
	}
	delete(sources, "")
	offered.Sources = slices.Sorted(maps.Keys(sources))
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		offered.Paths = append(offered.Paths, paths[path])
	}
	return offered
}

// addPaths adds the path of each plain value within a valid one, if a filter can name it.
func addPaths(paths map[string]offeredPath, at []string, value []byte) {
	if len(at) > deepestPath || len(paths) >= mostPathsOffered {
		return
	}
	switch value[0] {
	case '{':
		for m := range jsonscan.Members(value) {
			if name := string(m.Name); name != "" && !strings.Contains(name, ".") {
				addPaths(paths, append(at, name), m.Value)
			}
		}
	case '[':
		for _, element := range jsonscan.Elements(value) {
			addPaths(paths, append(at, "*"), element)
		}
	default:
		if path := strings.Join(at, "."); paths[path].Path == "" || paths[path].Example == "null" {
			kind, _ := spellOperand("eq", value)
			if jsonscan.IsString(value) || jsonscan.IsNull(value) {
				kind = valueText
			}
			paths[path] = offeredPath{path, kind, shorten(40, string(value))}
		}
	}
}

// attribute returns a string from the top of a valid envelope, or "".
func attribute(envelope []byte, name string) (text string) {
	if envelope = jsonscan.Trim(envelope); len(envelope) == 0 || envelope[0] != '{' {
		return ""
	}
	for m := range jsonscan.Members(envelope) {
		if string(m.Name) == name && jsonscan.IsString(m.Value) {
			text = string(jsonscan.Text(m.Value))
		}
	}
	return text
}
