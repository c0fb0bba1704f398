package jobs

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// The limits on a job's labels.
const (
	MaxName     = 128
	maxModel    = 512
	maxMetadata = 16 << 10
	maxInputs   = 64
)

var inputName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Request asks for a new job. The code that builds it must have checked the caller's tenant and priority.
type Request struct {
	// Config is the configuration that the request began with. Nil means the current one.
	Config *config.Config
	// ID is set if repeating the request must give the same job. If it is empty, the job gets a new id.
	ID string
	// An empty Priority means that of the tenant's plan, or else the default.
	Tenant, Feature, Priority string
	Endpoint                  string
	Body                      []byte
	Query                     string
	Header                    map[string]string

	// Models are those that the caller's key may use. Prepare checks them, and those of the tenant's plan.
	Models *config.Scope

	MaxWait, ExpiresIn time.Duration
	NoFallback         bool

	Session Session
	// conversation is that of the job which this one repeats.
	conversation uint64

	Metadata       json.RawMessage
	Inputs         []string
	IdempotencyKey string
	RetryOf        string
	Line           *subjects.BatchPlace
	// Awaited and WantedBy go into the job's record.
	Awaited  bool
	WantedBy time.Time
}

// CheckName refuses a tenant or feature that is too long or is not text.
func CheckName(param, name string) error {
	if len(name) > MaxName || !utf8.ValidString(name) {
		return api.InvalidRequest.Refuse("%s must be UTF-8 text of at most %d bytes", param, MaxName).About(param)
	}
	return nil
}

// Prepare checks a request and resolves its model. It stores nothing. A mistake is an *api.Refusal.
func (s *Service) Prepare(request *Request) (*subjects.Record, error) {
	endpoint, ok := wire.ParseEndpoint(request.Endpoint)
	if !ok {
		return nil, UnknownEndpoint("url")
	}
	if request.Tenant == "" { // in a look-up it would match every tenant
		return nil, api.InvalidRequest.Refuse("tenant cannot be empty").About("tenant")
	}
	if err := checkLabels(request); err != nil {
		return nil, err
	}
	cfg := cmp.Or(request.Config, s.settings.Current())
	priority := cmp.Or(request.Priority, s.Plans.Of(request.Tenant).Priority, cfg.DefaultPriority)
	if err := CheckPriority(cfg, priority); err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	record := &subjects.Record{NoFallback: request.NoFallback, Inputs: request.Inputs, Awaited: request.Awaited, WantedBy: request.WantedBy, Job: subjects.Job{
		Label: subjects.Label{
			ID: request.ID, Tenant: request.Tenant, Feature: request.Feature, Priority: priority, Endpoint: string(endpoint),
			CreatedAt: now.Truncate(time.Millisecond), Metadata: request.Metadata, RetryOf: request.RetryOf, Line: request.Line,
			Timed: request.MaxWait > 0 || request.ExpiresIn > 0,
		},
		Query: request.Query, Header: request.Header, MaxWait: request.MaxWait, Conversation: request.conversation,
		ExpiresAt: now.Add(min(cmp.Or(request.ExpiresIn, cfg.Jobs.ExpiresIn), cfg.Jobs.ExpiresIn)),
		Progress:  subjects.Progress{QueuedAt: now},
	}}
	if record.ID == "" {
		record.ID = subjects.NewID("job")
	}
	err := s.readBody(cfg, record, request)
	if err == nil {
		record.Targets, err = s.pin(s.running, cfg, &record.Job, request.Body, request.Inputs)
	}
	if err != nil {
		return nil, err
	}
	record.Timed = record.Timed || slices.ContainsFunc(record.Targets, func(t subjects.Target) bool { return t.MaxWait > 0 && t.Tier != config.BatchTier })
	return record, nil
}

// readBody fills in what the request's body decides. It holds a core, so it must not wait for NATS.
func (s *Service) readBody(cfg *config.Config, record *subjects.Record, request *Request) error {
	defer takeCore(len(request.Body))()
	summary, err := setBody(cfg, &record.Job, request.Body)
	if err != nil {
		return err
	}
	if usesInput(summary.Model, request.Inputs) {
		return api.InvalidRequest.Refuse("model cannot come from an input, since a job is routed when it is admitted").About("model")
	}
	if err := s.Scopes(request.Models, request.Tenant).checkRequest(summary.Model, request); err != nil {
		return err
	}
	record.Model = summary.Model
	record.Conversation = conversation(cfg, record, request.Session, request.Body)
	record.Targets, err = s.targets(cfg, record, request.Body)
	return err
}

// UnknownEndpoint returns the error for a field whose value is not a route that a job can call.
func UnknownEndpoint(param string) error {
	return api.InvalidRequest.Refuse("%s must be one of %s, %s, %s, %s, %s and %s",
		param, wire.Chat, wire.Completions, wire.Embeddings, wire.Responses, wire.Compact, wire.Messages).About(param)
}

// CheckPriority refuses a priority that the configuration does not have.
func CheckPriority(cfg *config.Config, name string) error {
	if _, known := cfg.Rank(name); known {
		return nil
	}
	var names []string
	for _, priority := range cfg.Priorities {
		names = append(names, priority.Name)
	}
	return api.UnknownPriority.Refuse("unknown priority %.64q; the priorities are %q", name, names).About("priority")
}

func checkLabels(request *Request) error {
	if err := cmp.Or(CheckName("tenant", request.Tenant), CheckName("feature", request.Feature)); err != nil {
		return err
	}
	if string(request.Metadata) == "null" {
		request.Metadata = nil
	}
	if m := request.Metadata; len(m) > 0 && (len(m) > maxMetadata || !utf8.Valid(m) || !gjson.ParseBytes(m).IsObject()) {
		return api.InvalidRequest.Refuse("metadata must be a JSON object of at most %d bytes", maxMetadata).About("metadata")
	}
	if len(request.Inputs) > maxInputs {
		return api.InvalidRequest.Refuse("a job can have at most %d inputs", maxInputs).About("inputs")
	}
	for i, name := range request.Inputs {
		if !inputName.MatchString(name) {
			return api.InvalidRequest.Refuse("the input name %.80q must be 1 to 64 letters, digits, dots, dashes or underscores", name).About("inputs")
		}
		if slices.Contains(request.Inputs[:i], name) {
			return api.InvalidRequest.Refuse("the input %q is declared twice", name).About("inputs")
		}
	}
	return nil
}

// setBody checks the body, and sets the job's payload, stream flag and token estimates from it.
func setBody(cfg *config.Config, job *subjects.Job, body []byte) (wire.Summary, error) {
	if int64(len(body)) > int64(cfg.Jobs.MaxBody) {
		return wire.Summary{}, TooLarge(cfg)
	}
	summary, err := wire.Inspect(wire.Endpoint(job.Endpoint), body)
	if err != nil {
		return summary, asRefusal(err)
	}
	job.Payload, job.RequestChars = subjects.Payload{Body: body}, int64(utf8.RuneCount(body))
	job.Stream, job.InputTokens, job.MaxOutputTokens = summary.Stream, summary.InputTokens, summary.MaxOutputTokens
	job.Tier = summary.Tier
	return summary, nil
}

// TooLarge is the refusal of a body above max_body.
func TooLarge(cfg *config.Config) *api.Refusal {
	return api.TooLarge.Refuse("the body is larger than jobs.max_body, %d bytes", cfg.Jobs.MaxBody)
}
