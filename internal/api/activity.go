package api

var activityRoutes = []route{}
