package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// apidiffVersion is pinned here and not in go.mod, so that programs that import eep-stream do not inherit it.
const apidiffVersion = "v0.0.0-20261211212107-2c960c75c82f"

func TestNoExportedNameIsGone(t *testing.T) {
	t.Parallel()
	apidiff := installApidiff(t)
	packages := publicPackages(t, released)
	for _, path := range packages {
		exports := filepath.Join(t.TempDir(), "exports")
		_, err := testbed.Output(t.Context(), released.source, apidiff, "-w", exports, path)
		must(t, err)
		// It exits with 0 whatever changes it finds.
		changes, err := testbed.Output(t.Context(), current.source, apidiff, "-incompatible", exports, path)
		if err != nil {
			t.Errorf("package %s is gone or broken: %v", path, err)
		} else if changes != "" {
			t.Errorf("package %s has changes that break its users:\n%s", path, changes)
		}
	}
	t.Logf("compared %s", strings.Join(packages, ", "))
}

func installApidiff(t *testing.T) string {
	t.Helper()
	dir, err := testbed.Cached("apidiff-"+apidiffVersion, func(dir string) error {
		install := exec.CommandContext(t.Context(), "go", "install", "golang.org/x/exp/cmd/apidiff@"+apidiffVersion)
		install.Env = append(os.Environ(), "GOBIN="+dir)
		install.Stderr = t.Output()
		return install.Run()
	})
	if err != nil {
		t.Fatalf("installing apidiff: %v", err)
	}
	return filepath.Join(dir, "apidiff")
}

// publicPackages returns those that another module can import, without the tests' own.
func publicPackages(t *testing.T, v *version) []string {
	t.Helper()
	listed, err := testbed.Output(t.Context(), v.source, "go", "list", "-find", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	must(t, err)
	packages := slices.DeleteFunc(strings.Fields(listed), func(path string) bool {
		folders := strings.Split(path, "/")
		return slices.Contains(folders, "internal") || slices.Contains(folders, "integration")
	})
	if len(packages) == 0 {
		t.Fatalf("found no public package in %s", v.source)
	}
	return packages
}
