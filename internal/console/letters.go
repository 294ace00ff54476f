package console

var letterRoutes = []route{}
