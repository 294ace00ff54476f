package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	texttemplate "text/template"
)

//go:embed telegraf.conf.tmpl
var telegrafTemplate string

// telegrafForm is one way to configure Telegraf for the standard load; telegraf.conf.tmpl explains the choices.
type telegrafForm struct{ Parser, Serializer string }

// arrayForm is the fastest form found that sends the same body as the others.
var arrayForm = telegrafForm{Parser: "json_v2", Serializer: "array"}

func parseTelegrafForm(text string) (telegrafForm, error) {
	parser, serializer, _ := strings.Cut(text, "/")
	if parser != "json_v2" && parser != "json" || serializer != "influx" && serializer != "json" && serializer != "array" {
		return telegrafForm{}, fmt.Errorf("-telegraf-form %q: give json_v2 or json, a slash, and influx, json or array", text)
	}
	return telegrafForm{parser, serializer}, nil
}

func (s *stage) telegrafCommand() (*exec.Cmd, error) {
	if s.telegrafPath == "" {
		return nil, errors.New("no Telegraf: name its binary with -telegraf, or use make bench, which builds it")
	}
	settings := struct {
		telegrafForm
		Brokers, Statuses, Tenants    []string
		Topic, Group, URL, TypePrefix string
		Batch                         int
	}{
		telegrafForm: s.form, Brokers: s.broker.Addrs, Statuses: selectedStatuses, Batch: s.batch,
		Topic: s.names.Events, Group: s.group(), URL: s.receiver.url(0) + subscriberPath, TypePrefix: typePrefix,
	}
	for tenant := range s.tenants {
		settings.Tenants = append(settings.Tenants, tenantName(tenant))
	}
	list := func(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }
	form, err := texttemplate.New("telegraf").Funcs(texttemplate.FuncMap{"list": list}).Parse(telegrafTemplate)
	if err != nil {
		return nil, err
	}
	var config strings.Builder
	if err := form.Execute(&config, settings); err != nil {
		return nil, err
	}
	path := filepath.Join(s.workDir, "telegraf.conf")
	if err := os.WriteFile(path, []byte(config.String()), 0o600); err != nil {
		return nil, fmt.Errorf("writing Telegraf's configuration: %w", err)
	}
	cmd := exec.Command(s.telegrafPath, "--config", path)
	cmd.Env = append(os.Environ(), "GOGC=400") // as the relay has
	return cmd, nil
}
