package console

import "html/template"

// editRoutes are /new and /subscriptions/{id}/edit.
var editRoutes = []route{}

// formFuncs are added to those of funcs.go.
var formFuncs = template.FuncMap{}
