package console

import (
	"context"
	"net/http"
)

var overviewRoutes = []route{{method: http.MethodGet, path: "", answer: showOverview}}

var subscriptionRoutes = []route{}

func showOverview(_ context.Context, c call) error {
	return render(c, page{Template: "overview", Title: "Overview", Section: "/"}, struct{}{})
}
