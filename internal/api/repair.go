package api

// repairRoutes are long calls, as they may search the log.
var repairRoutes = []route{}
