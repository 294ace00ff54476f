package processor_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/eep-stream/eep-stream/processor"
)

func Example() {
	cfg := processor.DefaultConfig()
	cfg.Brokers = []string{"127.0.0.1:9092"}
	p, err := processor.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := p.Run(ctx); err != nil {
		log.Print(err)
	}
}
