package manage

import (
	"testing"

	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

const soundSubscription = "subscription_id: orders\nevent_types: ['*']\ndelivery_url: https://example.com/hook\n"

func TestApplyReadsTimesAsPeopleWriteThem(t *testing.T) {
	documents, err := userfile.Parse("orders.yaml", []byte(soundSubscription+
		"start_from: 2026-01-31 12:00:00Z\nseek: {id: replay, to: '2026-01-31T12:00:00.5+0530'}\n"))
	if err != nil {
		t.Fatal(err)
	}
	d, err := Declare(documents[0].JSON)
	if err != nil {
		t.Fatal(err)
	}
	var change Change
	if err := withoutKafka().planCreation(&change, d); err != nil {
		t.Fatal(err)
	}
	if s := change.draft.subscription; s.StartFrom != "2026-01-31T12:00:00Z" || s.Seek.To != "2026-01-31T12:00:00.5+05:30" {
		t.Errorf("start_from is %s and seek.to is %s", s.StartFrom, s.Seek.To)
	}
}

func FuzzADeclarationThatPassesCanBeWritten(f *testing.F) {
	f.Add(soundSubscription)
	f.Add(`[{"subscription_id":"a","event_types":["*"],"delivery_url":"https://a","delivery_secret":null,"seek":{"id":"1","to":"now"}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := userfile.Parse("file", []byte(text))
		for _, document := range documents {
			d, err := Declare(document.JSON)
			if err != nil {
				continue
			}
			var change Change
			if err := withoutKafka().planCreation(&change, d); err != nil || change.draft.subscription.ID != d.ID {
				t.Fatalf("%s passes the check and then gives %v", document.JSON, err)
			}
		}
	})
}
