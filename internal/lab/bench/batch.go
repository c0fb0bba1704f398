package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// largeBatch runs `sluice batch` on a file of 3 KB lines, and makes an urgent call every 100 ms meanwhile.
func largeBatch(s *stage) {
	lines, dir := sized(s, 50_000, 5000), s.TempDir()
	input, output := filepath.Join(dir, "prompts.jsonl"), filepath.Join(dir, "results.jsonl")
	var file bytes.Buffer
	for i := range lines {
		fmt.Fprintf(&file, `{"custom_id":"line-%d","method":"POST","url":%q,"body":%s}`+"\n", i, testbed.ChatPath, chatBody(fmt.Sprint("line-", i), 712, 16))
	}
	testbed.Check(s, "write the batch", os.WriteFile(input, file.Bytes(), 0o600))

	provider := testbed.Simulate(s, simulator.Options{Latency: 20 * time.Millisecond})
	g := s.serve(testbed.OneProvider(provider.URL, "concurrency: 32"))
	start := time.Now()
	command := testbed.Start(s, nil, testbed.Binary(s), "batch", input, "--url", g.URL, "--output", output)
	var peak int64
	var times []float64
	for c := s.caller(g.URL); command.Running(); s.sleep(100 * time.Millisecond) {
		sent := time.Now()
		testbed.Check(s, "urgent call", c.hold(urgentCall))
		times, peak = append(times, inMilliseconds(time.Since(sent))), max(peak, g.RSS())
	}
	s.report(
		row{
			measure: fmt.Sprintf("A batch of %d lines and %d MB: lines with their own answer", lines, file.Len()/1e6),
			value:   float64(s.ownAnswers(output)), unit: count, detail: "in " + seconds.text(time.Since(start).Seconds()), must: exactly(lines),
		},
		row{measure: "Peak memory meanwhile, NATS included", value: float64(peak) / mib, unit: mebibytes, must: atMost(768)},
		row{
			measure: "An `urgent` call of 20 ms meanwhile: p95", value: quantile(times, 0.95), unit: milliseconds,
			detail: "median " + milliseconds.text(median(times)), must: atMost(150),
		},
	)
}

// ownAnswers counts the results that stand in their line's place and echo its prompt.
func (s *stage) ownAnswers(path string) (right int) {
	results, err := os.Open(path)
	testbed.Check(s, "read the results", err)
	defer results.Close()
	for i, lines := 0, bufio.NewScanner(results); lines.Scan(); i++ {
		name := fmt.Sprint("line-", i)
		if gjson.GetBytes(lines.Bytes(), "custom_id").Str == name && bytes.Contains(lines.Bytes(), []byte(name+" ")) {
			right++
		}
	}
	return right
}
