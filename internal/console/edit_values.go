package console

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// This file turns a subscription into the values of a form, and those back into JSON.

// mostFormIndent keeps a template's layout within the room that maxFormBytes leaves.
const mostFormIndent = 16 << 10

const givenAndRemoved = "is both given and to be removed: empty it, or clear the box"

func (f formField) pointer() string { return "/" + strings.ReplaceAll(f.Name, ".", "/") }

// A browser sends every line break as CRLF.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A page cannot hold a NUL, and a control of one line cannot hold a line break.
var (
	throughArea = strings.NewReplacer("\x00", "\uFFFD", "\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n")
	throughLine = strings.NewReplacer("\x00", "\uFFFD", "\r", "", "\n", "")
)

// restoreUntouched gives each control that only the browser has changed the value that it began with.
func restoreUntouched(sections []formSection, before, after url.Values) {
	kinds := map[string]controlKind{}
	for _, section := range sections {
		for _, f := range section.Fields {
			kinds[f.Name] = f.Kind
		}
	}
	for control := range before {
		list, _, _ := strings.Cut(control, ".")
		through, kind := throughLine, kinds[control]
		if kind == kindLines || kind == kindArea || kind == kindJSON || kinds[list] == kindPairs && strings.HasSuffix(control, ".value") {
			through = throughArea
		}
		if was := before.Get(control); after.Has(control) && after.Get(control) == through.Replace(was) {
			after.Set(control, was)
		}
	}
}

// defaultValues returns the form of something that has no field set.
func defaultValues(sections []formSection) url.Values {
	form := url.Values{}
	for _, section := range sections {
		for _, f := range section.Fields {
			if f.Default != "" {
				form.Set(f.Name, f.Default)
			}
		}
	}
	return form
}

// valuesOf returns the form of a stored subscription. The lease and the seek stay empty, as to write them is to act.
func valuesOf(v manage.View) url.Values {
	form := defaultValues(subscriptionSections)
	form.Set("webhook_id", state.WebhookIDEvent)
	var stored jsonObject
	_ = json.Unmarshal(encodeJSON(v.Subscription), &stored) // a malformed record has none, and leaves the defaults
	delete(stored, "lease_seconds")
	delete(stored, "seek")
	for _, section := range subscriptionSections {
		for _, f := range section.Fields {
			if value := stored.member(f.Name); value != nil && !f.Secret {
				f.write(form, value)
			}
		}
	}
	for i, name := range v.HeaderNames {
		form.Set("headers."+strconv.Itoa(i)+".name", name)
	}
	return form
}

// member takes the name of a formField.
func (o jsonObject) member(name string) json.RawMessage {
	outer, inner, nested := strings.Cut(name, ".")
	if !nested {
		return o[name]
	}
	var members jsonObject
	_ = json.Unmarshal(o[outer], &members) // what is absent has none
	return members[inner]
}

func (o jsonObject) setMember(name string, value json.RawMessage) {
	if outer, inner, nested := strings.Cut(name, "."); nested {
		members := jsonObject{}
		_ = json.Unmarshal(o[outer], &members) // what is absent has none
		members[inner] = value
		name, value = outer, encodeJSON(members)
	}
	o[name] = value
}

// write takes a value that is valid for the field.
func (f formField) write(form url.Values, value json.RawMessage) {
	switch f.Kind {
	case kindFilter:
		var whole filter.Filter
		_ = json.Unmarshal(value, &whole)
		writeFilter(form, f.Name, whole.Match, whole.Conditions)
	case kindPairs:
		var pairs map[string]string
		_ = json.Unmarshal(value, &pairs)
		for i, name := range slices.Sorted(maps.Keys(pairs)) {
			row := f.Name + "." + strconv.Itoa(i)
			form.Set(row+".name", name)
			form.Set(row+".value", pairs[name])
		}
	case kindLines:
		var lines []string
		_ = json.Unmarshal(value, &lines)
		form.Set(f.Name, strings.Join(lines, "\n"))
	case kindNumbers:
		form.Set(f.Name, strings.ReplaceAll(strings.Trim(string(value), "[]"), ",", ", "))
	case kindCheck:
		if form.Del(f.Name); string(value) == "true" {
			form.Set(f.Name, "on")
		}
	case kindJSON, kindNumber:
		form.Set(f.Name, indentWithin(mostFormIndent, value))
	default:
		form.Set(f.Name, string(jsonscan.Text(value)))
	}
}

// read returns nil for a field that is empty or at fault. It is not for pairs.
func (f formField) read(form url.Values, faults *formFaults) (value json.RawMessage) {
	var err error
	switch text := strings.TrimSpace(lineBreaks.Replace(form.Get(f.Name))); {
	case f.Kind == kindFilter:
		return readFilter(form, f.Name).encode(f.pointer(), faults)
	case f.Kind == kindCheck:
		return json.RawMessage(strconv.FormatBool(text != ""))
	case text == "":
	case f.Kind == kindLines:
		value = encodeJSON(linesOf(text))
	case f.Kind == kindNumbers:
		value, err = parseOperand("in", valueNumber, text)
	case f.Kind == kindNumber:
		value, err = parseNumber(text)
	case f.Kind == kindJSON:
		value, err = parseJSONText(text)
	case f.Secret && f.Kind == kindText:
		// Its spaces may be meant, and a warning tells of them.
		value = quoteJSON(form.Get(f.Name))
	default:
		value = quoteJSON(text)
	}
	if err != nil {
		faults.add(f.Name, err.Error())
	}
	return value
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// pairRow is a header or an entry of metadata. Its controls are Row + ".name" and ".value".
type pairRow struct{ Row, Name, Value string }

func readPairs(form url.Values, list string) (rows []pairRow) {
	for i := range mostFormRows {
		if row := list + "." + strconv.Itoa(i); form.Has(row + ".name") {
			rows = append(rows, pairRow{row, form.Get(row + ".name"), lineBreaks.Replace(form.Get(row + ".value"))})
		}
	}
	return rows
}

// changedPairs returns a merge patch, or nil if nothing has changed.
func (f formField) changedPairs(before, after url.Values, faults *formFaults) json.RawMessage {
	old, patch, seen := map[string]string{}, jsonObject{}, map[string]bool{}
	for _, row := range readPairs(before, f.Name) {
		old[row.Name], patch[row.Name] = row.Value, jsonNull
	}
	for _, row := range readPairs(after, f.Name) {
		value, stored := old[row.Name]
		faults.place(f.pointer()+jsonscan.Pointer(row.Name), row.Row+".name")
		switch {
		case row.Name == "" && row.Value == "" && !stored:
			continue
		case row.Name == "" && !stored:
			faults.add(row.Row+".name", "needs a name for its value")
		case seen[row.Name]:
			faults.add(row.Row+".name", "is there twice: remove one")
		case stored && value == row.Value:
			delete(patch, row.Name)
		case f.Secret && row.Value == "":
			faults.add(row.Row+".value", "needs a value")
		default:
			patch[row.Name] = quoteJSON(row.Value)
		}
		seen[row.Name] = true
	}
	if len(patch) == 0 {
		return nil
	}
	return encodeJSON(patch)
}

// formChanges returns the merge patch that leads from one form to another. From the defaults, that is a whole new object.
func formChanges(sections []formSection, before, after url.Values, faults *formFaults) jsonObject {
	patch := jsonObject{}
	for _, section := range sections {
		if section.Object != "" && after.Has(section.Object+".remove") {
			for _, f := range section.Fields {
				if !jsonscan.IsNull(f.change(before, after, &formFaults{})) {
					faults.add(f.Name, givenAndRemoved)
				}
			}
			patch[section.Object] = jsonNull
			continue
		}
		for _, f := range section.Fields {
			if (f.Sending || section.Sending) && after.Get("delivery_method") == state.MethodSSE {
				continue
			}
			outer, _, _ := strings.Cut(f.Name, ".")
			faults.place("/"+outer, f.Name)
			faults.place(f.pointer(), f.Name)
			if value := f.change(before, after, faults); value != nil {
				patch.setMember(f.Name, value)
			}
		}
	}
	// Without its only member, tls would be an empty object, which is refused.
	if string(patch["tls"]) == `{"ca":null}` && before.Get("tls.cert") == "" {
		patch["tls"] = jsonNull
	}
	return patch
}

func (f formField) change(before, after url.Values, faults *formFaults) json.RawMessage {
	if f.Kind == kindPairs {
		return f.changedPairs(before, after, faults)
	}
	switch was, now := f.read(before, &formFaults{}), f.read(after, faults); {
	case f.Removable && after.Has(f.Name+".remove"):
		if now != nil {
			faults.add(f.Name, givenAndRemoved)
		}
		return jsonNull
	case bytes.Equal(was, now):
		return nil
	case now == nil:
		return jsonNull
	default:
		return now
	}
}

// previewBody returns the fields of a form that select and shape. It has no secret, and no fault of another field stops it.
func previewBody(sections []formSection, form url.Values, faults *formFaults) jsonObject {
	body := jsonObject{}
	for _, section := range sections {
		for _, f := range section.Fields {
			if !f.Previewed {
				continue
			}
			faults.place(f.pointer(), f.Name)
			if body[f.Name] = f.read(form, faults); body[f.Name] == nil {
				body[f.Name] = jsonNull
			}
		}
	}
	return body
}
