package integration

import (
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	grantBrowser = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	grantPageID     = regexp.MustCompile(`href="/console/subscriptions/([^"]+)">Go to the subscription`)
	grantPageSecret = regexp.MustCompile(`<code id="secret">([^<]+)<`)
	grantPageKeyID  = regexp.MustCompile(`>(key_\w+)<`)
	grantPageHidden = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)
	grantPageLink   = regexp.MustCompile(`<a [^>]*href="(/console/[^"#]*)`)
)

// browse asks the console as a signed-in browser does, and says yes to a question. A redirect's target and notice stand
// for its page, and one with a warning counts as a refusal, unless it is about a test that was sent.
func (w *grantWorld) browse(k *grantKey, method, path, form string) apiAnswer {
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.api.base+path, strings.NewReader(form))
	must(w.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.AddCookie(&http.Cookie{Name: "eep_key", Value: k.token})
	reply, err := grantBrowser.Do(request)
	must(w.t, err)
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	must(w.t, err)
	answer := apiAnswer{code: reply.StatusCode, header: reply.Header, raw: string(page)}
	if answer.code == http.StatusSeeOther {
		answer.raw = fmt.Sprint(reply.Header["Location"], reply.Header["Set-Cookie"])
		if strings.Contains(answer.raw, "eep_notice=warn") && !strings.Contains(answer.raw, "The%20test%20event") {
			answer.code = http.StatusConflict
		}
	}
	const yes = "&confirmed=yes"
	if method == http.MethodPost && answer.code == http.StatusOK && strings.Contains(answer.raw, `name="confirmed"`) && !strings.HasSuffix(form, yes) {
		question := answer.raw
		for _, input := range grantPageHidden.FindAllStringSubmatch(question, -1) {
			if name := html.UnescapeString(input[1]); !strings.Contains("&"+form+yes, "&"+name+"=") {
				form += "&" + name + "=" + url.QueryEscape(html.UnescapeString(input[2]))
			}
		}
		answer = w.browse(k, method, path, form+yes)
		answer.around = question
	} else {
		answer.ID, answer.Secret = firstInPage(grantPageID, answer.raw), firstInPage(grantPageSecret, answer.raw)
	}
	return answer
}

func firstInPage(pattern *regexp.Regexp, page string) string {
	if match := pattern.FindStringSubmatch(page); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

// followLinks goes on from a page, and so reaches the cursors and other parameters that only the console writes.
func (w *grantWorld) followLinks(k *grantKey, page apiAnswer, named string) {
	for range 2 {
		_, content, _ := strings.Cut(page.raw, "<main")
		links := grantPageLink.FindAllStringSubmatch(content, -1)
		if len(links) == 0 {
			return
		}
		path := html.UnescapeString(anyOf(w, links...)[1])
		page = w.browse(k, http.MethodGet, path, "")
		story := fmt.Sprintf("%v: the link %s: %d", k, path, page.code)
		if page.code >= 500 {
			w.t.Errorf("%s %s", story, page.raw)
		}
		w.searchReply(k, grantCall{}, page, named, story)
		w.seen[seenFollowed]++
	}
}

// grantControls spells a subscription's fields as the controls of its form.
func grantControls(body fields) url.Values {
	form := url.Values{}
	for name, value := range body {
		switch value := value.(type) {
		case nil:
		case []string:
			form.Set(name, strings.Join(value, "\n"))
		case []int:
			form.Set(name, fmt.Sprint(value[0]))
		case bool:
			if value {
				form.Set(name, "on")
			}
		case fields:
			setGrantObject(form, name, value)
		default:
			form.Set(name, fmt.Sprint(value))
		}
	}
	return form
}

func setGrantObject(form url.Values, name string, object fields) {
	switch {
	case object == nil:
	case name == "template":
		form.Set(name, string(object.json()))
	case object["conditions"] != nil:
		form.Set(name+".match", fmt.Sprint(object["match"]))
		for i, condition := range object["conditions"].([]fields) {
			setGrantObject(form, fmt.Sprint(name, ".", i), condition)
		}
	case name == "headers" || name == "metadata":
		for i, key := range slices.Sorted(maps.Keys(object)) {
			setGrantObject(form, fmt.Sprint(name, ".", i), fields{"name": key, "value": object[key]})
		}
	default:
		for member, value := range object {
			form.Set(name+"."+member, fmt.Sprint(value))
			if _, is := value.(int); is && member == "value" {
				form.Set(name+".type", "number")
			}
		}
	}
}
