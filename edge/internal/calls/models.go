package calls

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	listTimeout = 5 * time.Second
	modelsLife  = 30 * time.Second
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
	Lifecycle   string    `json:"lifecycle"`

	// These are always null, since a name can stand for several models.
	Capabilities   *struct{}  `json:"capabilities"`
	Line           *string    `json:"line"`
	MaxInputTokens *int       `json:"max_input_tokens"`
	MaxTokens      *int       `json:"max_tokens"`
	DeprecatedAt   *time.Time `json:"deprecated_at"`
	RetiresAt      *time.Time `json:"retires_at"`
	ShutdownDate   *string    `json:"shutdown_date"`
}

type modelList struct {
	Object  string  `json:"object"`
	Data    []model `json:"data"`
	HasMore bool    `json:"has_more"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
}

func newModel(name string) model {
	return model{ID: name, Object: "model", OwnedBy: "sluice", Type: "model", DisplayName: name, CreatedAt: time.Unix(0, 0).UTC(), Lifecycle: "active"}
}

// Listings has, by provider, the models that it last listed.
type Listings map[string]*listing

type listing struct {
	provider config.Provider

	mu     sync.Mutex
	models []string
	at     time.Time
}

// NewListings is for config.Derive. A provider keeps its listing unless its settings have changed.
func NewListings(cfg *config.Config, previous Listings) (Listings, error) {
	listings := Listings{}
	for name, provider := range cfg.Providers {
		listings[name] = &listing{provider: provider}
		if old := previous[name]; old != nil && reflect.DeepEqual(old.provider, provider) {
			listings[name] = old
		}
	}
	return listings, nil
}

// ListModels has the configured names, and those that providers list under the patterns, if the caller may use them.
func (h *Handlers) ListModels(c *web.Ctx, who access.Caller) error {
	names, asked := map[string]bool{}, map[string]bool{}
	for name, targets := range c.Config.Models {
		if !strings.Contains(name, "*") {
			names[name] = true
			continue
		}
		for _, target := range targets {
			for _, member := range c.Config.Members(target) {
				if target.PassesNames(member) {
					asked[member.Provider] = true
				}
			}
		}
	}
	providers := slices.Collect(maps.Keys(asked))
	listed := make([][]string, len(providers))
	var asking sync.WaitGroup
	for i, provider := range providers {
		asking.Go(func() { listed[i] = h.modelsOf(provider) })
	}
	asking.Wait()
	for i, provider := range providers {
		for _, model := range slices.Concat(listed[i], slices.Collect(maps.Keys(c.Config.Providers[provider].Models))) {
			for _, name := range c.Config.ClientNames(model) {
				names[name] = names[name] || reaches(c.Config, name, provider, model)
			}
		}
	}
	list, scopes := modelList{Object: "list", Data: []model{}}, h.Jobs.Scopes(who.Models(), who.Tenant())
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if names[name] && scopes.Allow(name) {
			list.Data = append(list.Data, newModel(name))
		}
	}
	if len(list.Data) > 0 {
		list.FirstID, list.LastID = &list.Data[0].ID, &list.Data[len(list.Data)-1].ID
	}
	return c.JSON(list)
}

// reaches reports whether a call for the name goes to that model of the provider.
func reaches(cfg *config.Config, name, provider, model string) bool {
	return slices.ContainsFunc(cfg.Priorities, func(priority config.Priority) bool {
		return slices.ContainsFunc(cfg.Targets(name, priority.Name), func(t config.Target) bool {
			return slices.ContainsFunc(cfg.Members(t), func(m config.Member) bool { return m.Provider == provider && m.ModelFor(t.Model) == model })
		})
	})
}

// modelsOf returns what a provider lists, or what it last listed if it does not answer.
func (h *Handlers) modelsOf(provider string) []string {
	l := h.Models.Current()[provider]
	if l == nil { // a reload has just removed the provider
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.at) <= modelsLife {
		return l.models
	}
	ctx, cancel := context.WithTimeout(h.Stages.Grace, listTimeout)
	defer cancel()
	reply, err := h.Bus.Ask(ctx, subjects.Question{Provider: provider})
	if err == nil && reply.Error == nil {
		l.models, l.at = reply.Models, time.Now()
	} else if ctx.Err() != nil {
		l.at = time.Now() // or each request that waits for the lock would wait out the timeout again
	}
	return l.models
}

func (h *Handlers) GetModel(c *web.Ctx, who access.Caller) error {
	name := c.Segment("+")
	if err := h.Jobs.Scopes(who.Models(), who.Tenant()).Check(name); err != nil {
		return err
	}
	if !c.Config.Serves(name) {
		return api.UnknownModel.Refuse("unknown model %.200q", name).About("model")
	}
	return c.JSON(newModel(name))
}
