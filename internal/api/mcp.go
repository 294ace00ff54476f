package api

// mcpRoutes are long calls: a tool that does not read events must bound itself by manage.CallTimeout.
var mcpRoutes []route
