package filter

import "github.com/eep-stream/eep-stream/internal/text/jsonscan"

// boundRule is a rule that can run on what a scan for one set of paths finds. It shares the rule's
// code, and has the id of each check's path beside it.
type boundRule struct {
	rule
	firstPaths [4]jsonscan.PathID
	// morePaths is a pointer because few rules need it.
	morePaths *[maxChecks]jsonscan.PathID
}

// bind registers the rule's paths.
func (r *rule) bind(paths *jsonscan.Paths) boundRule {
	b := boundRule{rule: *r}
	for c := range r.code.checks {
		id := paths.Add(c.pathText())
		if c.number() < len(b.firstPaths) {
			b.firstPaths[c.number()] = id
			continue
		}
		if b.morePaths == nil {
			b.morePaths = new([maxChecks]jsonscan.PathID)
		}
		b.morePaths[c.number()] = id
	}
	return b
}

func (b *boundRule) unbind(paths *jsonscan.Paths) {
	for c := range b.code.checks {
		paths.Remove(b.path(c))
	}
}

// path returns the id of the path of one of the rule's checks.
func (b *boundRule) path(c check) jsonscan.PathID {
	if n := c.number(); n < len(b.firstPaths) {
		return b.firstPaths[n]
	}
	return b.morePaths[c.number()]
}
