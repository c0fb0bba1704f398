package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// An agent's call sends a long history, and reads many small events back.
const (
	agentHistory  = 400_000
	agentEvents   = 500
	agentInterval = 10 * time.Millisecond
	openAgents    = 100
)

// agentBody is a conversation in which files were read by a tool. Source code has the escapes that make JSON slow to read.
func agentBody() []byte {
	file := strings.Repeat("\tif err := store.Put(ctx, \"key\", value); err != nil {\n\t\treturn fmt.Errorf(\"put: %w\", err)\n\t}\n", 36)
	body := fmt.Appendf(nil, `{"model":"bench","stream":true,"max_tokens":%d,`, 2*agentEvents)
	body = append(body, `"tools":[{"type":"function","function":{"name":"read","parameters":{"type":"object"}}}],`+
		`"messages":[{"role":"system","content":"You mend programs."},{"role":"user","content":"Find the fault."}`...)
	for turn := 0; len(body) < agentHistory; turn++ {
		body = fmt.Appendf(body, `,{"role":"assistant","content":"I will read the next file.","tool_calls":[{"id":"call_%d","type":"function",`+
			`"function":{"name":"read","arguments":"{\"path\":\"store.go\"}"}}]},{"role":"tool","tool_call_id":"call_%[1]d","content":%q}`, turn, file)
	}
	return append(body, `,{"role":"user","content":"Go on."}]}`...)
}

// agentCost is what a relay spends on each of an agent's calls.
type agentCost struct {
	cpuMilliseconds float64
	// bodies is the growth of its peak memory, as a multiple of the bodies of the open calls.
	bodies float64
}

func agentCalls(s *stage) {
	const cpuMeasure = "The same, as a multiple of nginx's"
	provider := s.provider("--interval", agentInterval.String(), "--answer-tokens", strconv.Itoa(agentEvents))
	plain := testbed.OneProvider(provider, "")
	passed := s.agentsThroughSluice("agents", plain)
	s.besideRelease("CPU for an agent's call", atMost(0.7), func(released *stage) (float64, string) {
		ours, theirs := passed.cpuMilliseconds, released.agentsThroughSluice("", plain).cpuMilliseconds
		return ours / theirs, fmt.Sprintf("%.1f and %.1f ms", ours, theirs)
	})
	translated := s.agentsThroughSluice("agents-translated",
		fmt.Sprintf("providers:\n  main: {api: anthropic, base_url: %q}\nmodels:\n  \"*\": [{provider: main}]\n", provider))
	if nginx, err := exec.LookPath("nginx"); err != nil {
		s.report(skipped(cpuMeasure, "install nginx and put it on PATH"))
	} else {
		url, process := s.proxy(nginx, provider)
		byNginx := s.agentsThrough(url, process).cpuMilliseconds
		s.report(row{
			measure: cpuMeasure, value: passed.cpuMilliseconds / byNginx, unit: multiple, aim: atMost(1.5),
			detail: fmt.Sprintf("%.1f and %.1f ms", passed.cpuMilliseconds, byNginx),
		})
	}
	s.report(
		row{measure: "Memory for an open one, as a multiple of its body", value: passed.bodies, unit: multiple, must: atMost(3.5), aim: atMost(1.5)},
		row{
			measure: "CPU for the same, translated, as a multiple of passed on", value: translated.cpuMilliseconds / passed.cpuMilliseconds,
			unit: multiple, must: atMost(2), aim: atMost(1.3), detail: fmt.Sprintf("%.1f ms", translated.cpuMilliseconds),
		},
	)
}

// agentsThroughSluice starts a process for the load, since memory that an earlier load had left free would hide its cost.
func (s *stage) agentsThroughSluice(name, config string) agentCost {
	g := s.serveWarmed(config)
	defer g.Stop()
	g.settle()
	cost := s.agentsThrough(g.URL, g.Process)
	g.profile(name, func(time.Duration) { s.playAgents(g.URL, 1) })
	return cost
}

func (s *stage) agentsThrough(url string, relay *testbed.Process) agentCost {
	turns, cpu, memory := sized(s, 3, 1), relay.CPUTime(), relay.RSS()
	s.playAgents(url, turns)
	peak, err := peakRSS(relay.PID())
	testbed.Check(s, "read the peak memory", err)
	return agentCost{
		cpuMilliseconds: inMilliseconds(relay.CPUTime()-cpu) / float64(turns*openAgents),
		bodies:          float64(peak-memory) / (openAgents * agentHistory),
	}
}

// playAgents has each agent make that many calls, one after another.
func (s *stage) playAgents(url string, turns int) {
	body := agentBody()
	s.drive(openAgents, upTo(openAgents), func(i int) error {
		time.Sleep(rampTime * time.Duration(i) / openAgents)
		for range turns {
			stream, err := s.begin(http.MethodPost, url+testbed.ChatPath, body)
			if err == nil {
				err = stream.read(readWholeStream)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func readWholeStream(body io.Reader) error {
	texts, done := 0, false
	for lines := bufio.NewScanner(body); lines.Scan(); {
		texts += bytes.Count(lines.Bytes(), []byte(`"content":"`))
		done = done || string(lines.Bytes()) == "data: [DONE]"
	}
	if texts < agentEvents || !done {
		return fmt.Errorf("a stream broke off after %d of %d events", texts, agentEvents)
	}
	return nil
}
