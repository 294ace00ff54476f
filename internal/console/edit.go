package console

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

var editRoutes = []route{
	{method: http.MethodGet, path: "/new", answer: showNewForm},
	{method: http.MethodPost, path: "/new", answer: postSubscriptionForm},
	{method: http.MethodGet, path: "/subscriptions/{id}/edit", answer: showEditForm},
	{method: http.MethodPost, path: "/subscriptions/{id}/edit", answer: postSubscriptionForm},
}

// subscriptionForm is the page for a new subscription or, with an ID, for an edit.
type subscriptionForm struct {
	*typedForm
	ID, Action string
	// Original carries the values that an edit began with. The patch is the difference from those, and not from what is
	// stored by then, so that it undoes nobody else's change. It holds no secret, and forging it gains only a patch.
	Original string
	// Stored is set when an edit is first shown.
	Stored    *manage.View
	Catalogue catalogue
	Preview   *previewPart
	Question  *question
}

func newSubscriptionForm(c call, before, values url.Values) *subscriptionForm {
	f := &subscriptionForm{ID: c.subscriptionID(), Action: "/new"}
	editing := f.ID != ""
	if editing {
		f.Action, f.Original = subscriptionPath(f.ID)+"/edit", base64.RawURLEncoding.EncodeToString(encodeJSON(before))
	}
	sections := slices.Clone(subscriptionSections)
	for i := range sections {
		sections[i].Fields = slices.DeleteFunc(slices.Clone(sections[i].Fields), func(field formField) bool {
			return field.AdminOnly && !c.key.IsAdmin() || field.NewOnly && editing || field.EditOnly && !editing
		})
	}
	f.typedForm = &typedForm{sections: sections, before: before, values: values, editing: editing}
	return f
}

func showNewForm(ctx context.Context, c call) error {
	values := defaultValues(subscriptionSections)
	values.Set("webhook_id", state.WebhookIDUnique)
	values.Set("event_types", c.FormValue("type"))
	values.Set("source_did", c.FormValue("source"))
	return newSubscriptionForm(c, defaultValues(subscriptionSections), values).show(ctx, c)
}

func showEditForm(ctx context.Context, c call) error {
	v, err := c.caller.Show(ctx, c.subscriptionID())
	if err != nil {
		return err
	}
	f := newSubscriptionForm(c, valuesOf(v), valuesOf(v))
	f.Stored = &v
	return f.show(ctx, c)
}

func postSubscriptionForm(ctx context.Context, c call) error {
	before := defaultValues(subscriptionSections)
	if c.subscriptionID() != "" {
		before = url.Values{}
		original, err := base64.RawURLEncoding.DecodeString(c.PostFormValue("original"))
		if err != nil || json.Unmarshal(original, &before) != nil {
			return refuse(http.StatusBadRequest, "the form is damaged: open it again")
		}
	}
	f := newSubscriptionForm(c, before, c.PostForm)
	restoreUntouched(f.sections, f.before, f.values)
	switch action := c.PostFormValue("do"); {
	case action == "preview":
		if f.Preview = f.preview(ctx, c); c.wantsPart() {
			return renderPart(c, page{Template: "edit"}, "preview", f.Preview)
		}
	case action != "":
		if f.change(action); c.wantsPart() {
			return f.renderRows(c, "edit", action)
		}
	case f.editing:
		return f.patch(ctx, c)
	default:
		return f.create(ctx, c)
	}
	return f.show(ctx, c)
}

func (f *subscriptionForm) show(ctx context.Context, c call) error {
	p := page{Template: "edit", Title: "New subscription", Section: "/subscriptions", Status: f.status()}
	if f.editing {
		p.Title = "Edit " + f.ID
	}
	f.Catalogue = readCatalogue(ctx, c, f.values)
	return render(c, p, f)
}

// savedPage follows a write that has something to tell.
type savedPage struct {
	manage.View
	Title string
	// Secret is set only if it was generated just now.
	Secret   string
	Renewed  bool
	Warnings []labelledFault
}

func (f *subscriptionForm) showSaved(c call, saved savedPage) error {
	saved.Warnings = f.labelWarnings(saved.Status.Warnings)
	return render(c, page{Template: "edit-saved", Title: saved.Title, Section: "/subscriptions"}, saved)
}

func (f *subscriptionForm) create(ctx context.Context, c call) error {
	fields := f.changes()
	if len(f.Faults.List) > 0 {
		return f.show(ctx, c)
	}
	body := encodeJSON(fields)
	if !c.confirmed() {
		if id, err := c.caller.WouldRenew(ctx, body); err != nil {
			return f.refused(ctx, c, err)
		} else if id != "" {
			f.Question = &question{Title: "Renew the subscription that you already have?", Button: "Renew it", Cancel: subscriptionPath(id),
				Text: id + " already asks for these events at this place, so no second one is made. Going on renews its lease, and " +
					"replaces its other settings, headers and credentials with those below. It keeps its secret and its position."}
			return f.show(ctx, c)
		}
	}
	s, created, err := c.caller.Subscribe(ctx, body)
	if err != nil {
		return f.refused(ctx, c, err)
	}
	saved := savedPage{View: s.View, Title: "Subscription created"}
	if !created {
		saved.Title, saved.Renewed = "Subscription renewed", true
	} else if fields["delivery_secret"] == nil {
		saved.Secret = s.Secret
	}
	return f.showSaved(c, saved)
}

func (f *subscriptionForm) patch(ctx context.Context, c call) error {
	patch := f.changes()
	if len(f.Faults.List) > 0 {
		return f.show(ctx, c)
	} else if len(patch) == 0 {
		return c.redirect(subscriptionPath(f.ID), "Nothing was changed.")
	}
	if losses := lossesOf(patch); len(losses) > 0 && !c.confirmed() {
		f.Question = &question{Title: "Save these changes?", Button: "Yes, save", Cancel: subscriptionPath(f.ID), Danger: true,
			Text: strings.Join(losses, " ")}
		return f.show(ctx, c)
	}
	v, err := c.caller.Patch(ctx, f.ID, encodeJSON(patch))
	if err != nil {
		return f.refused(ctx, c, err)
	}
	if len(v.Warnings) > 0 || v.Error != nil {
		return f.showSaved(c, savedPage{View: v, Title: "Changes saved"})
	}
	return c.redirect(subscriptionPath(f.ID), "Your changes are saved.")
}

// lossesOf says what of a patch cannot be undone by another edit.
func lossesOf(patch jsonObject) (losses []string) {
	removes := func(name string) bool { return string(patch.member(name)) == "null" }
	if patch["seek"] != nil {
		losses = append(losses, "The position moves: events after it are sent again, and those before it that are still owed are skipped.")
	}
	if patch["delivery_secret"] != nil {
		losses = append(losses, "The signing secret is replaced at once, and the old one cannot be brought back.")
	}
	var headers jsonObject
	_ = json.Unmarshal(patch["headers"], &headers) // what is absent has none
	removed := slices.ContainsFunc([]string{"previous_delivery_secret", "oauth2", "tls.key", "tls", "gate_proofs"}, removes)
	for _, value := range headers {
		removed = removed || string(value) == "null"
	}
	if removed {
		losses = append(losses, "The credentials or headers that you removed cannot be brought back.")
	}
	return losses
}

// refused shows the form again, with the error at its field.
func (f *subscriptionForm) refused(ctx context.Context, c call, err error) error {
	if _, expired := errors.AsType[manage.ExpiredError](err); expired {
		err = &state.Problem{Status: http.StatusConflict, Pointer: "/lease_seconds", Detail: "has ended: give a new one to save your changes"}
	}
	f.refuse(c.refusal(err))
	return f.show(ctx, c)
}
