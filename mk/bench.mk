# Telegraf is built once, outside the module, with only the plugins that the benchmark uses.
TELEGRAF ?= bin/telegraf
TELEGRAF_VERSION := v1.37.2
TELEGRAF_TAGS := custom,inputs.kafka_consumer,outputs.http,processors.parser,parsers.json,parsers.json_v2,parsers.value,parsers.influx,serializers.json,serializers.influx

.PHONY: bench bench-cliffs
bench: $(TELEGRAF) ## Measure against a bare relay and Telegraf; BENCH_FLAGS=-h lists the options
	@go run ./bench -telegraf $(TELEGRAF) $(BENCH_FLAGS)

bench-cliffs: ## Only the scenarios of the group "cliffs", which need no Telegraf
	@go run ./bench -scenarios cliffs $(BENCH_FLAGS)

bin/telegraf:
	GOBIN="$(CURDIR)/bin" go install -tags $(TELEGRAF_TAGS) github.com/influxdata/telegraf/cmd/telegraf@$(TELEGRAF_VERSION)
