package testbed

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Processor is a running `eep-stream run`.
type Processor struct {
	*Process
	AdminAddr string
}

var adminClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}

// StartProcessor starts `run` with the flags and an admin address of its own. It does not wait for readiness.
func (b Binary) StartProcessor(flags ...string) (*Processor, error) {
	return b.StartProcessorWithEnv(nil, flags...)
}

// StartProcessorWithEnv is StartProcessor with further environment variables, each as NAME=value.
func (b Binary) StartProcessorWithEnv(env []string, flags ...string) (*Processor, error) {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	cmd := b.Command(append([]string{"run", "--admin-listen", addrs[0]}, flags...)...)
	cmd.Env = append(cmd.Env, env...)
	process, err := StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	return &Processor{Process: process, AdminAddr: addrs[0]}, nil
}

// AwaitReady waits until /readyz answers 200.
func (p *Processor) AwaitReady(ctx context.Context, timeout time.Duration) error {
	return p.Await(ctx, timeout, func() error {
		_, err := p.Get("/readyz")
		return err
	})
}

// Get returns the body of an admin route, or an error for any answer but 200.
func (p *Processor) Get(path string) (string, error) {
	reply, err := adminClient.Get("http://" + p.AdminAddr + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s: %s", path, reply.Status, strings.TrimSpace(string(body)))
	}
	return string(body), nil
}

// Metrics maps each series, written as /metrics writes it, to its value.
type Metrics map[string]float64

// Metrics reads /metrics.
func (p *Processor) Metrics() (Metrics, error) {
	page, err := p.Get("/metrics")
	if err != nil {
		return nil, err
	}
	metrics := Metrics{}
	for line := range strings.Lines(page) {
		split := strings.LastIndexByte(line, ' ')
		if split < 0 || line[0] == '#' {
			continue
		}
		if metrics[line[:split]], err = strconv.ParseFloat(strings.TrimSpace(line[split:]), 64); err != nil {
			return nil, fmt.Errorf("reading /metrics: %w", err)
		}
	}
	return metrics, nil
}

// Sum adds the series of one metric that have all the labels, each written like outcome="failed".
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
nextSeries:
	for series, value := range m {
		seriesName, seriesLabels, _ := strings.Cut(series, "{")
		if seriesName != name {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(seriesLabels, label) {
				continue nextSeries
			}
		}
		sum += value
	}
	return sum
}
