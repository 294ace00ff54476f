package console

import (
	"cmp"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// formFuncs are added to those of funcs.go.
var formFuncs = template.FuncMap{
	"operators":   func() []formOption { return operators },
	"valueTypes":  func() []formOption { return valueTypes },
	"readable":    indentJSON,
	"verdictTone": func(v manage.Verdict) string { return verdicts[v].tone },
	"verdictName": func(v manage.Verdict) string { return cmp.Or(verdicts[v].name, string(v)) },
}

// wantsPart reports whether the script asks for only the part of the page that its button changes.
func (c call) wantsPart() bool { return c.Header.Get("Eep-Part") != "" }

// typedForm is a form of sections as someone has filled it in. Its buttons work on the server, so it needs no script.
type typedForm struct {
	sections       []formSection
	before, values url.Values
	editing        bool
	Faults         formFaults
	// Focus names the control that gets it.
	Focus         string
	refusedStatus int
}

func (f *typedForm) changes() jsonObject {
	return formChanges(f.sections, f.before, f.values, &f.Faults)
}

// change does what a button other than the last one asks.
func (f *typedForm) change(action string) {
	name, isType := strings.CutPrefix(action, "type:")
	if !isType {
		f.Focus = changeRows(f.values, action)
		return
	}
	types := linesOf(f.values.Get("event_types"))
	if i := slices.Index(types, name); i >= 0 {
		types = slices.Delete(types, i, i+1)
	} else {
		types = append(types, name)
	}
	f.values.Set("event_types", strings.Join(types, "\n"))
	f.Focus = "event_types"
}

// renderRows writes only the field whose rows an action has changed.
func (f *typedForm) renderRows(c call, template, action string) error {
	_, row, _ := strings.Cut(action, ":")
	name, _, _ := strings.Cut(row, ".")
	for _, section := range f.Sections() {
		for _, control := range section.Controls {
			if control.Name == name {
				return renderPart(c, page{Template: template}, "control", control)
			}
		}
	}
	return refuse(http.StatusBadRequest, "the form has no such list: open it again")
}

// refuse puts a refusal at its control, or at the top if it has none.
func (f *typedForm) refuse(r manage.Refusal) {
	if control := f.Faults.controlOf(r.Pointer); control != "" {
		f.Faults.add(control, r.Detail)
	} else {
		f.Faults.add("", r.Error())
	}
	f.refusedStatus = r.Status
}

func (f *typedForm) status() int {
	if len(f.Faults.List) == 0 {
		return http.StatusOK
	}
	return cmp.Or(f.refusedStatus, http.StatusBadRequest)
}

// labelledFault has no Label if it is of the whole form.
type labelledFault struct {
	formFault
	Label string
}

func (f *typedForm) label(faults []formFault) (labelled []labelledFault) {
	for _, fault := range faults {
		l := labelledFault{formFault: fault}
		for _, section := range f.sections {
			for _, field := range section.Fields {
				if strings.HasPrefix(fault.Control+".", field.Name+".") {
					l.Label = field.Label
				}
			}
		}
		labelled = append(labelled, l)
	}
	return labelled
}

func (f *typedForm) labelWarnings(warnings []state.Warning) []labelledFault {
	var faults []formFault
	for _, w := range warnings {
		faults = append(faults, formFault{f.Faults.controlOf(w.Pointer), w.Detail})
	}
	return f.label(faults)
}

// Summary lists the faults for the top of the page.
func (f *typedForm) Summary() []labelledFault { return f.label(f.Faults.List) }

type shownSection struct {
	formSection
	Controls []shownControl
	// Open is for a folded section with a fault or a change in it. InUse means that it differs from the defaults.
	Open, InUse bool
	// Removable offers to remove the section's object, and Removed is that box.
	Removable, Removed bool
}

// Sections lays the form out for its template.
func (f *typedForm) Sections() (shown []shownSection) {
	defaults := defaultValues(f.sections)
	for _, section := range f.sections {
		s := shownSection{formSection: section, Removed: f.values.Has(section.Object + ".remove")}
		for _, field := range section.Fields {
			within := func(control string) bool { return strings.HasPrefix(control+".", field.Name+".") }
			differ := func(a, b url.Values) bool {
				return field.Name != "webhook_id" && field.change(a, b, &formFaults{}) != nil
			}
			s.Open = s.Open || s.Removed || within(f.Focus) || differ(f.before, f.values) ||
				slices.ContainsFunc(f.Faults.List, func(fault formFault) bool { return within(fault.Control) })
			s.InUse = s.InUse || differ(defaults, f.before) || field.Secret && len(readPairs(f.before, field.Name)) > 0
			s.Controls = append(s.Controls, f.control(field))
		}
		s.Removable = s.InUse && section.Object != ""
		shown = append(shown, s)
	}
	return shown
}

// shownControl is a field with what was typed in it.
type shownControl struct {
	formField
	Form         *typedForm
	Value, Error string
	Removed      bool
	Filter       shownRow
	Pairs        []shownPair
}

type shownPair struct {
	pairRow
	Form *typedForm
	// Stored is a secret pair whose value is kept unless one is typed.
	Stored bool
}

type shownRow struct {
	filterRow
	Form *typedForm
	Rows []shownRow
}

func (f *typedForm) showRow(row filterRow) shownRow {
	shown := shownRow{filterRow: row, Form: f}
	for _, inner := range row.Rows {
		shown.Rows = append(shown.Rows, f.showRow(inner))
	}
	return shown
}

func (f *typedForm) control(field formField) shownControl {
	c := shownControl{formField: field, Form: f, Value: f.values.Get(field.Name), Error: f.Faults.At(field.Name)}
	c.Removable, c.Removed = field.Removable && f.editing, f.values.Has(field.Name+".remove")
	switch {
	case field.Kind == kindFilter:
		c.Filter = f.showRow(readFilter(f.values, field.Name))
	case field.Kind == kindPairs:
		stored := readPairs(f.before, field.Name)
		for _, row := range readPairs(f.values, field.Name) {
			known := slices.ContainsFunc(stored, func(old pairRow) bool { return old.Name == row.Name })
			c.Pairs = append(c.Pairs, shownPair{pairRow: row, Form: f, Stored: field.Secret && known})
		}
	case !f.editing:
	case field.Secret:
		c.Placeholder = "Leave empty to keep what is stored"
	case field.Fixed:
		c.Options = slices.DeleteFunc(slices.Clone(field.Options), func(o formOption) bool { return o.Value != c.Value })
		c.Hint = "This never changes."
	case field.Name == "lease_seconds":
		c.Placeholder, c.Hint = "Leave empty to keep its end", "A number renews the lease for that long from now. 0 is for ever."
	}
	return c
}

// controlState is the data of the part "state", which has the attributes that every control shares.
type controlState struct {
	Name, Error     string
	Hinted, Focused bool
}

// State takes the name of a control in parts.
func (f *typedForm) State(name ...string) controlState {
	whole := strings.Join(name, "")
	return controlState{Name: whole, Error: f.Faults.At(whole), Focused: f.Focus == whole}
}

func (c shownControl) State() controlState {
	s := c.Form.State(c.Name)
	s.Hinted = c.Hint != ""
	return s
}
