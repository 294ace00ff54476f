package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

// Each templates/NAME.html is a page, and defines "main". What templates/parts defines, every page can use.
//
//go:embed templates static
var files embed.FS

// page says how to frame a template.
type page struct {
	// Template is the file's name without .html.
	Template, Title string
	// Section is the path of the navigation's current entry, such as "/events". The overview's is "/".
	Section string
	// Status is 200 unless set.
	Status int
}

type link struct{ Path, Label string }

// frame is the layout's data. "main" gets only Data.
type frame[T any] struct {
	page
	Data T
	// Holder is empty unless a key is signed in.
	Holder     string
	Navigation []link
	Notice     banner
	Here       string
}

func (s *server) parsePages() map[string]*template.Template {
	parts := template.Must(template.New("").Funcs(s.funcs()).Funcs(formFuncs).ParseFS(files, "templates/parts/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is valid
	pages := make(map[string]*template.Template, len(names))
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(parts.Clone()).ParseFS(files, name))
	}
	return pages
}

// render writes a whole page, or nothing if it returns an error.
func render[T any](c call, p page, data T) error {
	f := frame[T]{page: p, Data: data, Notice: c.takeNotice()}
	if c.Method == http.MethodGet {
		f.Here = ownPage(c.here())
	}
	if c.key != nil {
		f.Holder = holder(c.key)
		f.Navigation = []link{{"/", "Overview"}, {"/subscriptions", "Subscriptions"}, {"/events", "Events"}, {"/dead-letters", "Dead letters"}}
		if c.key.IsAdmin() {
			f.Navigation = append(f.Navigation, link{"/keys", "Keys"})
		}
	}
	return renderPart(c, p, "layout", f)
}

// renderPart writes one template that a page defines, without the layout, for a script to put in its place.
func renderPart[T any](c call, p page, name string, data T) error {
	t := c.server.pages[p.Template]
	if t == nil {
		return renderError{fmt.Errorf("there is no template %q", p.Template)}
	}
	var html bytes.Buffer
	if err := t.ExecuteTemplate(&html, name, data); err != nil {
		return renderError{err}
	}
	c.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_, _ = html.WriteTo(c.w) // it fails only when the browser has left
	return nil
}

// renderError is a fault of ours, and not of Kafka.
type renderError struct{ error }

func serveStatic(_ context.Context, c call) error {
	name := c.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return refuse(http.StatusNotFound, "there is no such file")
	}
	c.w.Header().Set("Cache-Control", "no-cache")
	c.w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(c.w, c.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}
