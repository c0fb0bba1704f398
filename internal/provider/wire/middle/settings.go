package middle

import "github.com/sluice-llm/sluice/internal/provider/wire/rawjson"

// maxUser is the longest name of an end user that OpenAI takes.
const maxUser = 64

// ReadOpenAI reads a top-level field that chat and Responses share, and drops any other.
func (r *Request) ReadOpenAI(name string, value rawjson.Value) {
	switch name {
	case "model":
		r.Model = value.Text()
	case "stream":
	case "temperature":
		r.Temperature = r.Number(name, value)
	case "top_p":
		r.TopP = r.Number(name, value)
	case "parallel_tool_calls":
		r.Serial = value == "false"
	case "service_tier":
		r.Tier = Setting{name, value}
	case "user", "safety_identifier":
		if r.User.Value == "" || name != "user" {
			r.User = Setting{name, value}
		}
	case "logprobs", "top_logprobs":
		r.Refuse(name, "asks for log probabilities, which are not translated")
	case "metadata", "moderation", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options":
		r.countPart()
		if r.Unmet == nil {
			r.OpenAI = append(r.OpenAI, Setting{name, value})
		}
	default:
		r.Drop(name)
	}
}

// WriteOpenAI writes the settings that chat and Responses share.
func (r *Request) WriteOpenAI(w *rawjson.Writer, to Dialect, t Target) {
	w.Raw("temperature", r.Temperature.Value).Raw("top_p", r.TopP.Value).Raw("service_tier", r.Tier.Value)
	r.DropSettings(r.TopK)
	user := r.User.Value.Text()
	if len(user) > maxUser {
		user = digest(user, maxUser/2)
	}
	w.TextIf("user", user)
	if r.Serial && len(r.Tools) > 0 {
		w.Bool("parallel_tool_calls", false)
	}
	for _, setting := range r.OpenAI {
		// Chat takes metadata only for a completion that it stores.
		if to == Responses || t.OpenAI && setting.Name != "metadata" {
			w.Raw(setting.Name, setting.Value)
		} else {
			r.Drop(setting.Name)
		}
	}
}

// ReadFormat reads OpenAI's request for JSON. The schema's fields are in details.
func (r *Request) ReadFormat(field, kind string, details rawjson.Value) {
	switch kind {
	case "text":
	case "json_object":
		r.Format, r.NeedsNewWorker = Format{JSON: true}, true
	case "json_schema":
		r.DropOthers(details, "type", "name", "description", "schema", "strict")
		r.Format = Format{
			JSON: true, Strict: details.Get("strict") == "true", Schema: details.Get("schema"),
			Name: details.Get("name").Text(), Description: details.Get("description").Text(),
		}
		if !r.Format.Schema.IsObject() {
			r.Refuse(field, "has a schema that is not a JSON object")
		}
	default:
		r.RefuseValue(field, kind)
	}
}

// WriteSchema writes the fields of a format's schema as OpenAI has them.
func (f Format) WriteSchema(w *rawjson.Writer) *rawjson.Writer {
	if f.Name == "" {
		f.Name = "response"
	}
	return w.Text("name", f.Name).TextIf("description", f.Description).Raw("schema", f.Schema).Bool("strict", f.Strict)
}

// CacheMark returns the cache mark among an object's fields, or nil.
func (r *Request) CacheMark(object rawjson.Value) *Setting {
	for name, value := range object.Fields {
		if (name == CacheControl || name == CacheBreakpoint) && value.IsObject() {
			r.NeedsNewWorker = r.NeedsNewWorker || name == CacheBreakpoint
			return &Setting{name, value}
		}
	}
	return nil
}
