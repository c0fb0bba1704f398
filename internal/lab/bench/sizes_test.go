package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestTraceIsReadAsPeopleSaveIt(t *testing.T) {
	for _, trace := range []string{
		"At,ContextTokens,GeneratedTokens\nx,374,44\nx,91,16\nx,1,1\n",
		"\ufeffGeneratedTokens,ContextTokens\r\n\r\n44,374\r\n16,91",
	} {
		if sizes, err := readSizes(strings.NewReader(trace), 2); !slices.Equal(sizes, []size{{374, 44}, {91, 16}}) {
			t.Errorf("%q gives %v, %v", trace, sizes, err)
		}
	}
	for trace, want := range map[string]string{
		"a,b\n1,2\n":                                 "the first line must name",
		"ContextTokens,GeneratedTokens\n1,2\n":       "request 2 of 2",
		"ContextTokens,GeneratedTokens\n1,2\n-3,4\n": "line 3",
	} {
		if _, err := readSizes(strings.NewReader(trace), 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", trace, err, want)
		}
	}
}

func TestBodiesHaveTheSizeThatTheProviderCharges(t *testing.T) {
	for _, want := range seededSizes(50) {
		request, err := simulator.ParseRequest(string(simulator.Chat), chatBody("a", want.prompt, want.answer))
		if got := (size{request.PromptTokens, request.MaxTokens}); got != want {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	}
}
