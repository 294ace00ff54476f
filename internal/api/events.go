package api

var readingRoutes []route
