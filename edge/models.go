package edge

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	questionTimeout = 35 * time.Second
	listTimeout     = 5 * time.Second
	modelsLife      = 30 * time.Second
)

// model has the fields of OpenAI's list and of Anthropic's, which share a path.
type model struct {
	ID          string    `json:"id"`
	Object      string    `json:"object"`
	Created     int64     `json:"created"`
	OwnedBy     string    `json:"owned_by"`
	Type        string    `json:"type"`
	DisplayName string    `json:"display_name"`
	CreatedAt   time.Time `json:"created_at"`
}

type modelList struct {
	Object  string  `json:"object"`
	Data    []model `json:"data"`
	HasMore bool    `json:"has_more"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
}

func newModel(name string) model {
	return model{ID: name, Object: "model", OwnedBy: "sluice", Type: "model", DisplayName: name, CreatedAt: time.Unix(0, 0).UTC()}
}

// modelCache has what each provider last listed.
type modelCache struct {
	mu         sync.Mutex
	byProvider map[string]listing
}

type listing struct {
	models []string
	at     time.Time
}

// listModels has the configured names, and those that providers list under the patterns.
func (e *Edge) listModels(c *fiber.Ctx, _ caller) error {
	names, asked := map[string]bool{}, map[string]bool{}
	for name, targets := range e.Settings.Current().Models {
		if !strings.Contains(name, "*") {
			names[name] = true
			continue
		}
		for _, target := range targets {
			asked[target.Provider] = asked[target.Provider] || target.Model == ""
		}
	}
	maps.DeleteFunc(asked, func(_ string, passesNames bool) bool { return !passesNames })
	for provider, listed := range e.providersModels(slices.Collect(maps.Keys(asked))) {
		for _, name := range slices.Concat(listed, slices.Collect(maps.Keys(e.Settings.Current().Providers[provider].Models))) {
			names[name] = names[name] || e.reaches(name, provider)
		}
	}
	list := modelList{Object: "list", Data: []model{}}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if names[name] {
			list.Data = append(list.Data, newModel(name))
		}
	}
	if len(list.Data) > 0 {
		list.FirstID, list.LastID = &list.Data[0].ID, &list.Data[len(list.Data)-1].ID
	}
	return c.JSON(list)
}

func (e *Edge) reaches(name, provider string) bool {
	return slices.ContainsFunc(e.Settings.Current().Priorities, func(priority config.Priority) bool {
		return slices.ContainsFunc(e.Settings.Current().Targets(name, priority.Name), func(t config.Target) bool { return t.Provider == provider && t.Model == name })
	})
}

// providersModels keeps what a provider last listed while it does not answer.
func (e *Edge) providersModels(providers []string) map[string][]string {
	e.models.mu.Lock()
	defer e.models.mu.Unlock()
	listings := make([]listing, len(providers))
	var asking sync.WaitGroup
	for i, provider := range providers {
		if listings[i] = e.models.byProvider[provider]; time.Since(listings[i].at) > modelsLife {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(e.holding, listTimeout)
				defer cancel()
				if reply, err := e.Bus.Ask(ctx, subjects.Question{Provider: provider}); err == nil && reply.Error == nil {
					listings[i] = listing{reply.Models, time.Now()}
				} else if ctx.Err() != nil {
					listings[i].at = time.Now() // those who wait for the lock should not each wait as long again
				}
			})
		}
	}
	asking.Wait()
	e.models.byProvider = map[string]listing{}
	models := map[string][]string{}
	for i, provider := range providers {
		e.models.byProvider[provider], models[provider] = listings[i], listings[i].models
	}
	return models
}

func (e *Edge) getModel(c *fiber.Ctx, _ caller) error {
	name := segment(c, "+")
	if !e.Settings.Current().Serves(name) {
		return api.UnknownModel.Refuse("unknown model %.200q", name).About("model")
	}
	return c.JSON(newModel(name))
}

func (e *Edge) ask(question subjects.Question) (subjects.Reply, error) {
	ctx, cancel := context.WithTimeout(e.holding, questionTimeout)
	defer cancel()
	reply, err := e.Bus.Ask(ctx, question)
	if err == nil && reply.Error != nil {
		err = failureOf(&subjects.Ending{Error: reply.Error})
	}
	return reply, err
}
