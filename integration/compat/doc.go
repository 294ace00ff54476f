// Package compat tests this tree against a build of the released commit: that nothing users rely on is gone,
// and that a group can be upgraded and rolled back. It sees both builds only from outside.
//
// The tests run only when -released names the commit, as `make compat` does.
package compat
