package console

import (
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// eachRoute calls visit with the method and a path, below /console, of every route that needs a key.
func eachRoute(id string, visit func(method, path string)) {
	wildcard := regexp.MustCompile(`\{\w+\}`)
	for _, pattern := range Routes() {
		method, path, _ := strings.Cut(pattern, " "+root)
		visit(method, wildcard.ReplaceAllString(path, id))
	}
}

func TestSigningInAndOut(t *testing.T) {
	s := startSite(t)
	s.get("", "/subscriptions?sort=delay").want(http.StatusUnauthorized, `name="next" value="/subscriptions?sort=delay"`).without("has ended")

	wrong := s.post("", "/sign-in", "key", "mistyped-private-key").want(http.StatusUnauthorized, "not valid", `aria-invalid="true"`)
	if wrong.without("mistyped-private-key"); wrong.cookie(keyCookie) != nil {
		t.Error("a wrong key is kept")
	}

	in := s.post("", "/sign-in", "key", " "+siteAcme+"\n", "next", "/subscriptions?sort=delay").want(http.StatusSeeOther)
	cookie := in.cookie(keyCookie)
	if cookie == nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/console" || cookie.Secure {
		t.Fatalf("the cookie is %v", cookie)
	}
	if to := in.Header().Get("Location"); to != "/console/subscriptions?sort=delay" {
		t.Errorf("it goes on to %s", to)
	}
	s.follow(cookie.Value, in).want(http.StatusOK, "acme", "No subscriptions yet").without("/console/keys", "private")
	s.get(siteAdmin, "").want(http.StatusOK, "/console/keys", "Processors")
	s.get(siteAcme, "").want(http.StatusOK).without("Processors")

	out := s.post(cookie.Value, "/sign-out")
	if gone := out.cookie(keyCookie); gone == nil || gone.MaxAge >= 0 || gone.Value != "" {
		t.Errorf("signing out leaves %v", gone)
	}
	s.follow("", out).want(http.StatusOK, "You are signed out.")
}

func TestALinkAsksBeforeItReplacesAnotherKey(t *testing.T) {
	s := startSite(t)
	s.post("", "/sign-in", "key", siteGlobex, "link", "yes").want(http.StatusSeeOther)
	s.post(siteGlobex, "/sign-in", "key", siteGlobex, "link", "yes").want(http.StatusSeeOther)

	asked := s.post(siteAdmin, "/sign-in", "key", siteGlobex, "link", "yes").want(http.StatusOK, "ops (admin)", "globex")
	if asked.cookie(keyCookie) != nil {
		t.Error("the key is replaced before the answer")
	}
	if cookie := s.answer(siteAdmin, "/sign-in", asked).cookie(keyCookie); cookie == nil || cookie.Value != siteGlobex {
		t.Errorf("after the answer the cookie is %v", cookie)
	}
}

func TestARevokedKeyEndsTheSession(t *testing.T) {
	s := startSite(t)
	key, err := s.admin.CreateKey(t.Context(), manage.KeyRequest{KeyFields: manage.KeyFields{Owner: "acme", Sources: []string{"*"}}})
	s.must(err)
	s.await("the key", func() bool { return s.get(key.Token, "").Code == http.StatusOK })
	_, err = s.admin.RevokeKey(t.Context(), key.ID, manage.KeepSubscriptions)
	s.must(err)
	s.await("the revocation", func() bool { return s.get(key.Token, "").Code == http.StatusUnauthorized })
	s.get(key.Token, "/subscriptions").want(http.StatusUnauthorized, "Your session has ended")
}

func TestEveryRouteNeedsAKeyAndHasTheHeaders(t *testing.T) {
	s := startSite(t)
	eachRoute("a", func(method, path string) {
		v := s.send(siteRequest(t.Context(), "", method, root+path, nil)).want(http.StatusUnauthorized)
		for name, want := range map[string]string{
			"Content-Security-Policy": "default-src 'none'", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff",
			"Referrer-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			if got := v.Header().Get(name); !strings.Contains(got, want) || strings.Contains(got, "unsafe") {
				t.Errorf("%s has %s: %s", v.what, name, got)
			}
		}
	})
	s.get(siteAcme, "/nowhere").want(http.StatusNotFound, "no such page")
	s.get("", "/static/console.js").want(http.StatusOK, "@ts-check")
	s.get("", "/static/..%2Ftemplates%2Ffailure.html").want(http.StatusNotFound)
	s.get("", "sole").want(http.StatusNotFound).without("<html")
}

func TestNoOtherSiteCanPostAndNoGetChangesAnything(t *testing.T) {
	s := startSite(t)
	s.subscribe("a", "/")
	before, err := s.admin.Show(t.Context(), "a")
	s.must(err)
	form := url.Values{"confirmed": {"yes"}, "key": {siteGlobex}, "from": {"earliest"}, "seek": {"1"}}
	try := func(method, path string) {
		s.get(siteAdmin, path+"?"+form.Encode())
		if method == http.MethodGet {
			return
		}
		for _, header := range [][2]string{
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.test"}, {"Origin", "null"},
		} {
			r := siteRequest(t.Context(), siteAdmin, method, root+path, form)
			r.Header.Set(header[0], header[1])
			s.send(r).want(http.StatusForbidden, "another site")
		}
	}
	eachRoute("a", try)
	try(http.MethodPost, "/sign-in")
	try(http.MethodPost, "/sign-out")
	if after, err := s.admin.Show(t.Context(), "a"); err != nil || !after.UpdatedAt.Equal(before.UpdatedAt) || len(s.requests()) > 0 {
		t.Errorf("something was changed or sent: %+v, %v", after, err)
	}
}

func TestBehindAPublicURLWithAPath(t *testing.T) {
	s := startSite(t)
	s.config.PublicURL = "https://hooks.test/v1/"
	s.Handler = Mount(s.config, http.NotFoundHandler())
	for _, prefix := range []string{"", "/v1"} {
		r := siteRequest(t.Context(), "", http.MethodPost, prefix+"/console/sign-in", url.Values{"key": {siteGlobex}})
		r.Header.Set("Origin", "https://hooks.test")
		in := s.send(r)
		s.follow(siteGlobex, in).want(http.StatusOK, `href="/v1/console/static/console.css"`).without(`="/console`)
		if cookie := in.cookie(keyCookie); cookie.Path != "/v1/console" || !cookie.Secure {
			t.Errorf("the cookie is %v", cookie)
		}
	}
}

func TestPagesCountAgainstTheKeysLimits(t *testing.T) {
	s := startSite(t)
	var last visited
	s.await("a refusal", func() bool { last = s.get(siteLimited, ""); return last.Code != http.StatusOK })
	if last.want(http.StatusTooManyRequests, "Too many requests", "Try again"); last.Header().Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.post(siteAcme, "/subscriptions/a/pause", "padding", strings.Repeat("x", maxFormBytes)).want(http.StatusBadRequest, "longer than")
}

func TestWithKafkaAwayAPageSaysSo(t *testing.T) {
	s := startSite(t)
	address := s.broker.ListenAddrs()[0]
	s.broker.Close()
	s.get(siteAdmin, "").want(http.StatusServiceUnavailable, "Kafka may be down", "Try again")
	s.post(siteAcme, "/subscriptions/a/pause").want(http.StatusServiceUnavailable, "cannot be reached now").without("Kafka", address)
}

// The content security policy would block these without a word.
func TestNoTemplateHasInlineCodeOrLoadsFromElsewhere(t *testing.T) {
	banned := regexp.MustCompile(`(?i)<style|\sstyle=|\son[a-z]+="|<script>|(src|href)="(https?:)?//|javascript:`)
	err := fs.WalkDir(files, "templates", func(name string, _ fs.DirEntry, err error) error {
		if text, _ := files.ReadFile(name); banned.Match(text) {
			t.Errorf("%s has %s", name, banned.Find(text))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzSigningInLeadsOnlyToOurOwnPages(f *testing.F) {
	for _, next := range []string{"/events?type=a", "//other.test", "/../eep", "/%2e%2e/eep", `/..\x`, "https://other.test", "/a\r\nb", "@other.test"} {
		f.Add(next)
	}
	f.Fuzz(func(t *testing.T, next string) {
		to, err := url.Parse(root + ownPage(next))
		if err != nil || to.Host != "" || !strings.HasPrefix(path.Clean(strings.ReplaceAll(to.Path, `\`, "/"))+"/", root+"/") {
			t.Errorf("%q leads to %v, %v", next, to, err)
		}
	})
}
