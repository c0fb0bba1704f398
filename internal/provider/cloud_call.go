package provider

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/signin"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// maxCloudTries bounds the requests of one call while it finds out what a cloud takes.
const maxCloudTries = 6

// cloudCall is what the tries of one call to a cloud have in common.
type cloudCall struct {
	model string
	// betas are those that the caller and the operator ask for.
	betas []string
	omitted
	// proven is set if the cloud has answered such a call before, so the body need not be kept for another try.
	proven bool
	// toClaude and credential describe the last try.
	toClaude   bool
	credential *signin.Credential
}

// tryCloud is try, repeated while a cloud refuses what can be changed: a beta, a hint, or a revoked token.
func (c *Client) tryCloud(ctx context.Context, target wire.Target, call *Call, sink Sink) (result Result, askedUsage bool) {
	if c.address.cloud == noCloud {
		return c.try(ctx, target, call, sink)
	}
	state := &cloudCall{model: call.model()}
	if target.Takes(call.Endpoint) {
		state.betas = addBetas(nil, call.Header["anthropic-beta"])
	}
	state.betas = addBetas(state.betas, c.account.headers.Get("Anthropic-Beta"))
	key := lessonKey(call.Tenant, state.model, state.betas)
	state.omitted, state.proven = c.lessons.recall(key)
	if !state.proven && c.address.cloud != azure {
		state.omitBetas(state.betas, func(beta string) bool { return isOneOf(beta, anthropicOnlyBetas) })
	}
	call.cloud, target.Model = state, c.address.modelName(state.model)
	if c.address.byModel && call.Endpoint == wire.Messages && target.Takes(wire.Messages) {
		target.Model = "" // it goes into the path, so setting it would copy the body for nothing
	}

	replaced := false
	for range maxCloudTries {
		result, askedUsage = c.try(ctx, target, call, sink)
		switch {
		case result.Kind == Answered && !call.Endpoint.Counts():
			c.lessons.learn(key, state.omitted)
		case call.Body == nil:
		case result.Kind == Rejected && state.toClaude && state.omitRefused(state.betas, wire.ReadError(result.Body).Message):
			continue
		case result.Code == CodeAuth && state.credential != nil && !replaced && c.source.Replace(ctx, state.credential):
			replaced = true
			continue
		}
		break
	}
	return result, askedUsage
}

// model is the target's name for the model, or else the caller's.
func (c *Call) model() string {
	if c.Model != "" {
		return c.Model
	}
	return strings.Clone(rawjson.Of(c.Body).Get("model").Str())
}

func (s *cloudCall) sentBetas() []string {
	return slices.DeleteFunc(slices.Clone(s.betas), func(beta string) bool { return slices.Contains(s.omitted.betas, beta) })
}

// fitToCloud changes a request for Claude as its cloud requires.
func (c *Client) fitToCloud(x *wire.Exchange, call *Call) {
	state := call.cloud
	state.toClaude = isClaudes(x.Endpoint)
	if !state.toClaude {
		return
	}
	var dropped []string
	x.Body, dropped = rawjson.Without(x.Body, state.fields)
	for _, beta := range state.omitted.betas {
		if plainBeta.MatchString(beta) && len(dropped) < maxNamed {
			dropped = append(dropped, "anthropic-beta."+beta)
		}
	}
	x.Dropped = append(x.Dropped, dropped...)

	edit := claudeEdit{billingLine: c.address.cloud == bedrock && hasBillingLine(x.Body)}
	if c.address.byModel {
		edit.version, edit.model = c.bodyVersion(x, call), x.Endpoint != wire.CountTokens
	}
	if c.address.invokes() {
		edit.stream, edit.betas = true, state.sentBetas()
	}
	if edit.billingLine || edit.version != "" {
		x.Body = edit.apply(x.Body)
	}
}

// bodyVersion returns anthropic_version. Each cloud has its own name for the usual version, and takes later ones as they are.
func (c *Client) bodyVersion(x *wire.Exchange, call *Call) string {
	version := c.account.headers.Get("Anthropic-Version")
	if version == "" && !x.Translated() {
		version = call.Header["anthropic-version"]
	}
	if version == "" {
		version = c.address.version
	}
	if version == "" || version == anthropicVersion {
		return either(c.address.cloud == vertex, "vertex-2023-10-16", "bedrock-2023-05-31")
	}
	return version
}

// fitHeaderToCloud leaves out the betas that the cloud refuses, and what has moved to the body.
func (a *attempt) fitHeaderToCloud(h http.Header) {
	state := a.call.cloud
	if state == nil || !state.toClaude {
		return
	}
	h.Del("Anthropic-Beta")
	if betas := state.sentBetas(); len(betas) > 0 && !a.address.invokes() {
		h.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
	if a.address.byModel {
		h.Del("Anthropic-Version")
	}
	if a.address.invokes() {
		h["Accept"] = jsonValue // it names the type within the frames
	}
}
