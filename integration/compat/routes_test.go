package compat

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestNoAPIRouteIsGone(t *testing.T) {
	t.Parallel()
	routes := releasedAPIRoutes(t)
	before, after := callAPIRoutes(t, released, routes), callAPIRoutes(t, current, routes)
	for _, r := range routes {
		was, is := before[r], after[r]
		switch {
		case was.status/100 != 2:
			t.Errorf("this test does not know how to call %s: the released version answers %d: %s", r, was.status, was.body)
		case is.status != was.status:
			t.Errorf("%s answered %d, and now answers %d: %s", r, was.status, is.status, is.body)
		}
	}
	t.Logf("compared %d routes", len(routes))
}

type route struct{ method, path string }

func (r route) String() string { return r.method + " " + r.path }

func releasedAPIRoutes(t *testing.T) []route {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(released.source, "docs", "openapi.yaml"))
	must(t, err)
	var document struct{ Paths map[string]map[string]any }
	must(t, yaml.Unmarshal(text, &document))
	var routes []route
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(document.Paths[path])) {
			if method != "parameters" {
				routes = append(routes, route{strings.ToUpper(method), path})
			}
		}
	}
	if len(routes) == 0 {
		t.Fatal("found no route in the released OpenAPI document")
	}
	return routes
}

// callAPIRoutes makes a call to each route that should succeed, each on a subscription of its own.
func callAPIRoutes(t *testing.T, v *version, routes []route) map[route]reply {
	t.Helper()
	d := deploy(t)
	p, receiver := d.start(v), d.newReceiver()
	replies := map[route]reply{}
	for i, r := range routes {
		request, path := apiRequest(fmt.Sprintf("%s/%d", receiver.URL, i)), r.path
		if strings.Contains(path, "{id}") {
			s := decode[apiSubscription](t, p.require(t, http.StatusCreated, http.MethodPost, "/eep/subscribe", request))
			d.awaitAPIStatus(p, s, "active")
			if strings.HasSuffix(path, "/resume") {
				d.cliAndWait(v, "subscriptions", "pause", s.ID)
			}
			path = strings.ReplaceAll(path, "{id}", s.ID)
		}
		var body fields
		if r.method == http.MethodPatch {
			body = fields{"max_batch_size": 2}
		} else if path == "/eep/subscribe" {
			body = request
		}
		var err error
		replies[r], err = p.call(bounded(t), r.method, path, body)
		must(t, err)
	}
	d.stop(p)
	return replies
}

var (
	pathInHelp  = regexp.MustCompile(`\s(/[a-z/]+)`)
	linkInIndex = regexp.MustCompile(`href=['"](\w+)`)
)

// No document lists the admin routes, so they are the paths in the released help, and those that their pages link to.
func TestNoAdminRouteIsGone(t *testing.T) {
	t.Parallel()
	before, after := deploy(t).start(released, "--pprof"), deploy(t).start(current, "--pprof")
	var paths, compared []string
	for _, match := range pathInHelp.FindAllStringSubmatch(released.run(t, "run", "--help"), -1) {
		paths = append(paths, match[1])
	}
	for i := 0; i < len(paths); i++ {
		path := paths[i]
		page, err := before.Get(briefly(path))
		if err != nil {
			// The index of profiles also links to some that are not served.
			if !strings.Contains(err.Error(), "answers 404") {
				t.Error(err)
			}
			continue
		}
		compared = append(compared, path)
		if _, err := after.Get(briefly(path)); err != nil {
			t.Errorf("an admin route is gone: %v", err)
		}
		if !strings.HasSuffix(path, "/") {
			continue
		}
		for _, match := range linkInIndex.FindAllStringSubmatch(page, -1) {
			if link := path + match[1]; !slices.Contains(paths, link) {
				paths = append(paths, link)
			}
		}
	}
	if !slices.Contains(compared, "/metrics") {
		t.Fatalf("found only %v in the released help", compared)
	}
	t.Logf("compared %s", strings.Join(compared, ", "))
}

// briefly shortens the CPU profile, which takes 30 s by default.
func briefly(path string) string {
	if strings.HasSuffix(path, "/profile") {
		return path + "?seconds=1"
	}
	return path
}
