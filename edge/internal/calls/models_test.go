package calls

import (
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

func TestAReloadDropsOnlyTheListingsOfChangedProviders(t *testing.T) {
	before, _ := NewListings(&config.Config{Providers: map[string]config.Provider{
		"same": {BaseURL: "http://a.example"}, "moved": {BaseURL: "http://b.example"}, "removed": {BaseURL: "http://c.example"},
	}}, nil)
	for _, l := range before {
		l.models = []string{"m"}
	}
	after, _ := NewListings(&config.Config{Providers: map[string]config.Provider{
		"same": {BaseURL: "http://a.example"}, "moved": {BaseURL: "http://d.example"},
	}}, before)
	if !slices.Equal(after["same"].models, []string{"m"}) {
		t.Errorf("an unchanged provider lists %q", after["same"].models)
	}
	if after["moved"].models != nil || after["removed"] != nil {
		t.Errorf("old listings remain: moved %q, removed %v", after["moved"].models, after["removed"])
	}
}
