package logio

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzADivertedAnswerIsTheSameAnswer compares with what kmsg reads from the untouched bytes.
func FuzzADivertedAnswerIsTheSameAnswer(f *testing.F) {
	for version := int16(4); version <= lastVersion; version++ {
		full := kmsg.NewFetchResponseTopicPartition()
		full.RecordBatches, full.AbortedTransactions = bytes.Repeat([]byte("batch"), 40), []abortedTransaction{{ProducerID: 7}}
		full.CurrentLeader.LeaderID = 3
		topic := kmsg.FetchResponseTopic{Topic: "log", Partitions: []kmsg.FetchResponseTopicPartition{full, {}, {RecordBatches: []byte{}}, full}}
		resp := kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{topic, topic}, Brokers: []kmsg.FetchResponseBroker{{Host: "b"}}}
		f.Add(uint8(version), resp.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, version uint8, body []byte) {
		want := kmsg.FetchResponse{Version: int16(min(max(version, 4), lastVersion))}
		got, front := want, make([]byte, 4)
		if want.IsFlexible() {
			front = kbin.AppendUvarint(front, 0)
		}
		frame := framed(append(front, body...))
		r := answerReader{in: bufio.NewReader(bytes.NewReader(frame)), left: len(frame), version: want.Version, shelf: new(shelf)}
		if r.read(); r.err != nil {
			if want.ReadFrom(body) == nil && bytes.Equal(want.AppendTo(nil), body) {
				t.Fatalf("a good answer was refused: %v", r.err)
			}
			return
		}
		if want.ReadFrom(body) != nil {
			return
		}
		if err := got.ReadFrom(r.out[4+len(front):]); err != nil {
			t.Fatal(err)
		}
		for _, answer := range answersIn(&got) {
			must(r.shelf.redeem(answer))
		}
		if !reflect.DeepEqual(got, want) || len(r.shelf.buffers) > 0 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
