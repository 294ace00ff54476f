// Command relay does the least that a Kafka-to-webhook program can, so its rate is the benchmark's upper limit.
// It consumes, joins values, signs, posts and commits, in order within each partition, and parses nothing.
package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"hash"
	"log"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	brokers     = flag.String("brokers", "", "Kafka's addresses")
	topic       = flag.String("topic", "", "the topic to relay, and the name of the group")
	url         = flag.String("url", "", "where to post; a subscriber's number is added")
	secret      = flag.String("secret", "", "what to sign with")
	batchSize   = flag.Int("batch", 100, "events in a request")
	subscribers = flag.Int("subscribers", 1, "how many get each event")

	// A write buffer that holds a whole batch sends it in one system call.
	transport = &http.Transport{MaxIdleConnsPerHost: 1024, WriteBufferSize: 128 << 10, DisableCompression: true}
)

func main() {
	flag.Parse()
	debug.SetGCPercent(400) // the live heap is so small that the default would collect after every few fetches
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(*brokers, ",")...),
		kgo.ConsumerGroup(*topic), kgo.ConsumeTopics(*topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second))
	if err != nil {
		log.Fatal(err)
	}
	partitions := map[int32]chan []*kgo.Record{}
	for {
		client.PollFetches(context.Background()).EachPartition(func(p kgo.FetchTopicPartition) {
			if p.Err != nil {
				log.Fatal(p.Err)
			}
			if partitions[p.Partition] == nil {
				partitions[p.Partition] = make(chan []*kgo.Record, 1)
				go relay(client, partitions[p.Partition])
			}
			partitions[p.Partition] <- p.Records
		})
	}
}

// relay sends a batch when it is full, or when nothing has come for a second.
func relay(client *kgo.Client, fetched <-chan []*kgo.Record) {
	mac := hmac.New(sha256.New, []byte(*secret))
	var body []byte
	var last *kgo.Record
	var waiting int
	flush := func() {
		payload := body[1:]
		if *batchSize > 1 {
			body[0] = '['
			body = append(body, ']')
			payload = body
		}
		id := fmt.Sprintf("msg_%d_%d", last.Partition, last.Offset)
		for subscriber := range *subscribers {
			post(*url+strconv.Itoa(subscriber), id, payload, mac)
		}
		client.MarkCommitRecords(last)
		body, waiting = body[:0], 0
	}
	for {
		select {
		case records := <-fetched:
			for _, last = range records {
				body = append(append(body, ','), last.Value...)
				if waiting++; waiting == *batchSize {
					flush()
				}
			}
		case <-time.After(time.Second):
			if waiting > 0 {
				flush()
			}
		}
	}
}

func post(url, id string, body []byte, mac hash.Hash) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac.Reset()
	mac.Write([]byte(id + "." + now + "."))
	mac.Write(body)
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {now},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		log.Fatal(err)
	}
	if reply.Body.Close(); reply.StatusCode/100 != 2 {
		log.Fatalf("%s answers %s", url, reply.Status)
	}
}
