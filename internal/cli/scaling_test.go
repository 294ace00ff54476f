package cli

import (
	"os"
	"regexp"
	"testing"
)

func TestTheScalingQueryKeepsOutOtherDeployments(t *testing.T) {
	example, err := os.ReadFile("../../deploy/kubernetes.yaml")
	if err != nil || !regexp.MustCompile(`query: .*eep_head_lag_events\{namespace="`).Match(example) {
		t.Errorf("the query for KEDA has no selector (%v)", err)
	}
}
