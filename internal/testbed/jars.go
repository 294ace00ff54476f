package testbed

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // for pom.xml
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed pom.xml
var pomTemplate string

const (
	versionVariable  = "EEP_TEST_KAFKA_VERSION"
	defaultVersion   = "4.2.0"
	copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
)

var versionForm = regexp.MustCompile(`^[0-9]+\.[0-9]+\.[0-9]+$`)

// kafkaVersion returns the release of Apache Kafka that clusters run.
func kafkaVersion() (string, error) {
	version := cmp.Or(os.Getenv(versionVariable), defaultVersion)
	if !versionForm.MatchString(version) {
		return "", fmt.Errorf("%s is %q: name a release of Apache Kafka by its three numbers, such as 3.9.1", versionVariable, version)
	}
	return version, nil
}

// kafkaJars returns a folder with that version's jars, in the user's cache. Maven fills it on first use.
func kafkaJars(ctx context.Context, version string) (string, error) {
	pom := []byte(strings.ReplaceAll(pomTemplate, "${kafka.version}", version))
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a place for Kafka's jars: %w", err)
	}
	cache = filepath.Join(cache, "eep-stream")
	digest := sha256.Sum256(pom)
	jars := filepath.Join(cache, fmt.Sprintf("kafka-%x", digest[:6]))
	if _, err := os.Stat(jars); err == nil {
		return jars, nil
	}

	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", fmt.Errorf("making the cache for Kafka's jars: %w", err)
	}
	work, err := os.MkdirTemp(cache, "resolving-")
	if err != nil {
		return "", fmt.Errorf("making the cache for Kafka's jars: %w", err)
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o644); err != nil {
		return "", fmt.Errorf("writing the list of Kafka's jars: %w", err)
	}
	resolved := filepath.Join(work, "jars")
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", copyDependencies,
		"-DincludeScope=runtime", "-DoutputDirectory="+resolved)
	mvn.Dir = work
	if output, err := mvn.CombinedOutput(); err != nil {
		return "", fmt.Errorf("resolving the jars of Kafka %s with Maven: %w\n%s", version, err, output)
	}
	// The rename makes the folder appear whole. It fails when another run got there first, which is as good.
	if err := os.Rename(resolved, jars); err != nil {
		if _, statErr := os.Stat(jars); statErr != nil {
			return "", fmt.Errorf("keeping Kafka's jars: %w", err)
		}
	}
	return jars, nil
}

// javaCommand runs a class from the jars, with a JVM that leaves the processors to what is being tested.
func javaCommand(jars, class string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-cp", filepath.Join(jars, "*"), class,
	}, args...)...)
}
