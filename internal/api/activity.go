package api

import (
	"net/http"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var activityRoutes = []route{
	{http.MethodGet, "/eep/subscriptions/{id}/activity", withParameters(byID(http.StatusOK, manage.Caller.Activity))},
}
