# The commit of the latest release. Move it with each release.
RELEASED ?= dbfe31f13b542aab711e62121db1798379ea700a

.PHONY: compat
compat: ## Check this tree against a build of RELEASED: nothing is gone, and a group can upgrade and roll back
	go test -count=1 -timeout=20m -v $(TEST_FLAGS) ./integration/compat -released=$(RELEASED)
