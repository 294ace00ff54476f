package console

import (
	"context"
	"net/http"
	"net/url"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

var keySections = []formSection{
	{Name: "holder", Title: "Whose key it is", Fields: []formField{
		{Name: "owner", Label: "Owner", Kind: kindText, Placeholder: "acme", Hint: "All keys of one owner share its subscriptions and limits."},
		{Name: "expires_in", Label: "Expires", Kind: kindChoice, Options: []formOption{
			{"", "Never"}, {"3600", "In an hour"}, {"86400", "In a day"}, {"604800", "In 7 days"}, {"2592000", "In 30 days"},
			{"7776000", "In 90 days"}, {"31536000", "In a year"}}},
		{Name: "admin", Label: "An admin's key", Kind: kindCheck, Hint: "It sees and changes everything, and cannot have a scope."},
	}},
	{Name: "grants", Title: "Which events it may have", Fields: []formField{
		{Name: "scope", Label: "Scope", Kind: kindFilter,
			Hint: `The key never sees an event that fails this. Types count: the number 42 is not the text "42".`},
		{Name: "sources", Label: "Sources", Kind: kindLines,
			Hint: "One a line, and a * at the end takes any rest. With a scope and none here, it has every source."},
	}},
	{Name: "limits", Title: "Limits", Folded: true, Fields: []formField{
		{Name: "limits.subscriptions", Label: "Subscriptions", Kind: kindNumber, Placeholder: "1000",
			Hint: "0 is no limit. An admin's key has only the limits that you give."},
		{Name: "limits.subscription_bytes", Label: "Bytes of all its subscriptions", Kind: kindNumber, Placeholder: "4194304"},
		{Name: "limits.calls_per_minute", Label: "Calls a minute", Kind: kindNumber, Placeholder: "1200"},
		{Name: "limits.readers", Label: "Streams and searches at once", Kind: kindNumber, Placeholder: "20"},
		{Name: "limits.replays_per_hour", Label: "Replays an hour", Kind: kindNumber, Placeholder: "60"},
	}},
	{Name: "more", Title: "Tiers and the challenge", Folded: true, Fields: []formField{
		{Name: "tiers", Label: "Tiers", Kind: kindLines, Hint: "One a line. Every key has the default tier."},
		{Name: "skip_intent", Label: "May skip the challenge", Kind: kindCheck, Hint: "For endpoints, such as Slack's, that take only a POST."},
	}},
}

type keyForm struct {
	*typedForm
	Catalogue catalogue
}

func newKeyForm(c call, values url.Values) (keyForm, error) {
	// CreateKey would refuse too, but only after the typing.
	if !c.key.IsAdmin() {
		return keyForm{}, refuse(http.StatusForbidden, "only an admin may do this")
	}
	return keyForm{typedForm: &typedForm{sections: keySections, values: values}}, nil
}

func showKeyForm(ctx context.Context, c call) error {
	f, err := newKeyForm(c, url.Values{"owner": {c.FormValue("owner")}, "scope.0.path": {""}})
	if err != nil {
		return err
	}
	return f.show(ctx, c)
}

func (f keyForm) show(ctx context.Context, c call) error {
	f.Catalogue = readCatalogue(ctx, c, nil)
	return render(c, page{Template: "key-new", Title: "New key", Section: "/keys", Status: f.status()}, f)
}

func postKeyForm(ctx context.Context, c call) error {
	f, err := newKeyForm(c, c.PostForm)
	if err != nil {
		return err
	}
	if action := c.PostFormValue("do"); action != "" {
		if f.change(action); c.wantsPart() {
			return f.renderRows(c, "key-new", action)
		}
		return f.show(ctx, c)
	}
	fields := f.changes()
	if seconds := fields["expires_in"]; seconds != nil {
		// A choice gives a string.
		if fields["expires_in"], err = parseNumber(string(jsonscan.Text(seconds))); err != nil {
			f.Faults.add("expires_in", err.Error())
		}
	}
	if len(f.Faults.List) > 0 {
		return f.show(ctx, c)
	}
	created, err := c.caller.CreateKeyFrom(ctx, encodeJSON(fields))
	if err != nil {
		f.refuse(c.refusal(err))
		return f.show(ctx, c)
	}
	return render(c, page{Template: "key-created", Title: "Key created", Section: "/keys"}, keyPage{NewKey: created})
}
