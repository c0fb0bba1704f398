package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const (
	connectTimeout = 15 * time.Second
	connectAtOnce  = 16
)

// connect says of each provider whether it can be reached with its credentials, and fails if one cannot.
func connect(ctx context.Context, cfg *config.Config, out io.Writer) error {
	names := slices.Sorted(maps.Keys(cfg.Providers))
	findings, failures := make([]string, len(names)), make([]error, len(names))
	named := map[string][]string{}
	for name, model := range cfg.NamedModels() {
		named[name] = append(named[name], model)
	}
	var checks errgroup.Group
	checks.SetLimit(connectAtOnce)
	for i, name := range names {
		checks.Go(func() error {
			findings[i], failures[i] = reach(ctx, cfg, name, named[name])
			return nil
		})
	}
	_ = checks.Wait() // each check keeps its own error
	failed := 0
	for i, name := range names {
		if failures[i] != nil {
			failed++
			findings[i] = "failed: " + failures[i].Error()
		}
		fmt.Fprintf(out, "%s: %s\n", name, findings[i])
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d providers failed", failed, len(names))
	}
	return nil
}

// reach checks one provider, and looks in its list for the models that the configuration names there.
func reach(ctx context.Context, cfg *config.Config, name string, models []string) (finding string, err error) {
	timeouts := cfg.Timeouts
	timeouts.Call = min(timeouts.Call, connectTimeout)
	client, err := provider.New(name, cfg.Providers[name], timeouts, int64(cfg.Jobs.MaxBody))
	if err != nil {
		return "", err
	}
	defer client.Close()
	listed, err := client.Check(ctx)
	if errors.Is(err, provider.ErrNoModelList) {
		return "reached, but it lists no models, so only a call can prove its address and key", nil
	} else if err != nil {
		return "", err
	}
	finding = fmt.Sprintf("ok (models listed: %d)", len(listed))
	unlisted := missingFrom(listed, models)
	// Azure lists base models, where a target names a deployment.
	if len(unlisted) > 0 && wire.API(cfg.Providers[name].API) != wire.Azure {
		finding += ", but its list lacks " + strings.Join(unlisted, ", ")
	}
	return finding, nil
}

// missingFrom returns, sorted, the models that a list lacks. Gemini lists x as models/x, and Ollama as x:latest.
func missingFrom(listed, models []string) []string {
	missing := map[string]bool{}
	for _, model := range models {
		missing[model] = true
	}
	for _, model := range listed {
		delete(missing, model)
		delete(missing, strings.TrimPrefix(model, "models/"))
		delete(missing, strings.TrimSuffix(model, ":latest"))
	}
	return slices.Sorted(maps.Keys(missing))
}
