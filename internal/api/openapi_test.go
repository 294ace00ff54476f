package api

import (
	"encoding/json"
	"maps"
	"net/http/httptest"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

type openAPI struct {
	Paths      map[string]map[string]yaml.Node
	Components struct {
		Schemas map[string]struct{ Properties map[string]yaml.Node }
	}
}

func readDoc(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readOpenAPI(t *testing.T) (document openAPI) {
	t.Helper()
	if err := yaml.Unmarshal(readDoc(t, "openapi.yaml"), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func requireSameSet(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	slices.Sort(documented)
	slices.Sort(actual)
	if actual = slices.Compact(actual); !slices.Equal(documented, actual) {
		t.Errorf("%s:\ndocumented %q\n    actual %q", what, documented, actual)
	}
}

func TestTheDocumentsHaveJustTheRoutes(t *testing.T) {
	var served, described, explained []string
	for _, r := range routes {
		served = append(served, r.method+" "+r.path)
	}
	for path, item := range readOpenAPI(t).Paths {
		for method := range item {
			if method != "parameters" {
				described = append(described, strings.ToUpper(method)+" "+path)
			}
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`?]*)").FindAllSubmatch(slices.Concat(readDoc(t, "api.md"), readDoc(t, "keys.md")), -1) {
		if !slices.Contains(explained, string(row[1])) {
			explained = append(explained, string(row[1]))
		}
	}
	requireSameSet(t, "openapi.yaml", described, served)
	requireSameSet(t, "api.md and keys.md", explained, served)
}

func jsonNames[T any](without ...string) (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !slices.Contains(without, name) {
			names = append(names, name)
		}
	}
	return names
}

func TestOpenAPISchemasHaveJustTheFields(t *testing.T) {
	schemas := readOpenAPI(t).Components.Schemas
	for name, actual := range map[string][]string{
		"Request":      jsonNames[state.Subscription]("owner", "subscription_id", "sealed"),
		"Subscription": append(jsonNames[manage.View]("delivery_secret", "previous_delivery_secret", "headers", "gate_proofs", "sealed"), "status"),
		"Partition":    jsonNames[manage.PartitionLag](),
		"Page":         jsonNames[page](),
		"Listed":       jsonNames[manage.Row](jsonNames[manage.View]()...),
		"Test":         jsonNames[testReply](),
		"Log":          jsonNames[logReply](),
		"Attempt":      slices.Concat(jsonNames[manage.Attempt]("grant"), jsonNames[attemptReply]("grant")),
		"Trace":        jsonNames[traceReply](),
		"Redelivery":   jsonNames[manage.Redelivery]("results", "stopped"), // only a command waits for those
		"DeadLetters":  jsonNames[manage.LetterPage](),
		"DeadLetter":   jsonNames[manage.DeadLetter](),
		"Redrive":      jsonNames[manage.Redriven](),
		"Activity":     jsonNames[manage.Activity](),
		"Hour":         jsonNames[manage.Summary](),
		"Minute":       jsonNames[manage.Minute](),
		"Events":       append(jsonNames[afterEvents](), "events"),
		"EventTypes":   jsonNames[eventTypeList](),
		"EventType":    jsonNames[manage.EventType](),
		"Health":       jsonNames[healthReply](),
		"Manifest":     jsonNames[manifest](),
		"KeyRequest":   append(jsonNames[manage.KeyFields](), "expires_in"),
		"Limits":       jsonNames[manage.Limits](),
		"Key":          jsonNames[manage.KeyView](),
		"Keys":         jsonNames[keyList](),
		"Problem":      jsonNames[problemBody](),
	} {
		requireSameSet(t, name, slices.Collect(maps.Keys(schemas[name].Properties)), actual)
	}
}

func TestOpenAPIHasJustTheParametersOfTheStrictRoutes(t *testing.T) {
	type parameter struct {
		Ref      string `yaml:"$ref"`
		Name, In string
	}
	var shared struct {
		Components struct{ Parameters map[string]parameter }
	}
	if err := yaml.Unmarshal(readDoc(t, "openapi.yaml"), &shared); err != nil {
		t.Fatal(err)
	}
	paths := readOpenAPI(t).Paths
	for _, r := range slices.Concat(readingRoutes, traceRoutes, repairRoutes, activityRoutes) {
		var operation struct{ Parameters []parameter }
		if err := new(paths[r.path][strings.ToLower(r.method)]).Decode(&operation); err != nil {
			t.Fatal(err)
		}
		var documented []string
		for _, p := range operation.Parameters {
			if p.Ref != "" {
				p = shared.Components.Parameters[path.Base(p.Ref)]
			}
			if p.In == "query" {
				documented = append(documented, p.Name)
			}
		}
		// The refusal of an unknown parameter lists the known ones.
		refusal := r.answer(t.Context(), call{Request: httptest.NewRequest(r.method, r.path+"?unknown=1", nil)})
		_, taken, _ := strings.Cut(refusal.Error(), "takes only ")
		requireSameSet(t, r.path, documented, strings.Fields(strings.ReplaceAll(taken, ",", "")))
	}
}

func TestEveryOpenAPIReferenceResolves(t *testing.T) {
	documents := map[string]map[string]any{"": {}, "subscription.schema.json": {}}
	if err := yaml.Unmarshal(readDoc(t, "openapi.yaml"), documents[""]); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(readDoc(t, "subscription.schema.json"), new(documents["subscription.schema.json"])); err != nil {
		t.Fatal(err)
	}
	references := regexp.MustCompile(`\$ref: "([^"#]*)#/([^"]*)"`).FindAllStringSubmatch(string(readDoc(t, "openapi.yaml")), -1)
	if len(references) == 0 {
		t.Fatal("found no reference")
	}
	for _, reference := range references {
		at := documents[reference[1]]
		for step := range strings.SplitSeq(reference[2], "/") {
			if at, _ = at[step].(map[string]any); at == nil {
				t.Errorf("%s leads nowhere", reference[0])
				break
			}
		}
	}
}
