package api

var traceRoutes = []route{}
