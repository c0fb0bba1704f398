package litellm

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
)

// deployment is an entry of model_list that Sluice can call.
type deployment struct {
	entry setting
	// name is the one that clients send. order ranks the deployments of one name, lowest first.
	name, id string
	order    float64
	target   target
}

// priceList is the one that LiteLLM itself reads.
const priceList = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"

const priceListHint = "# Models without a price cost nothing in reports and budgets. To price them as LiteLLM does:\n# price_list: " + priceList + "\n"

var servedModes = []string{"", "chat", "completion", "responses", "embedding"}

func (im *importer) addDeployment(entry setting) {
	name, params, info := entry.take("model_name"), entry.take("litellm_params"), entry.take("model_info")
	stated := params.take("model")
	if !name.isSet() || !stated.isSet() {
		entry.fail("needs a model_name, and a model under litellm_params")
		return
	}
	d := &deployment{entry: entry, name: name.text(), id: info.take("id").text(), order: math.Inf(1)}
	prefix, model := splitModel(stated.text(), params.take("custom_llm_provider").text())
	model, onlyResponses := cutRouteHint(prefix, model)
	mode := info.take("mode").text()

	var err error
	switch stars := strings.Count(model, "*"); {
	case d.name == "" || model == "":
		err = errors.New("it names no model")
	case !slices.Contains(servedModes, mode):
		err = errors.New("Sluice serves only text and embeddings") //nolint:staticcheck // it starts with a name
	case stars > 0 && model != d.name && (stars > 1 || strings.Count(d.name, "*") != 1):
		err = errors.New("a * in its model needs just one in its name")
	default:
		d.target.Provider, err = im.addAccount(params, prefix, model, onlyResponses || mode == "responses" && vendors[prefix].responses)
	}
	if err != nil {
		entry.remark("%q is left out: %v", d.name, err)
		return
	}
	d.target.Model = literal(model)
	if order := params.take("order").number(); order != nil {
		d.order = *order
	}
	d.target.Drop = fieldsToDrop(params.take("additional_drop_params").items())
	d.target.Set = fieldsToSet(withoutReserved(params.take("extra_body").fields()))
	if im.out.Providers[d.target.Provider].API == "anthropic" {
		if thinking := params.take("thinking"); thinking.isSet() {
			d.target.Set = append(d.target.Set, fieldsToSet([]setting{thinking})...)
		}
	}
	m := readModel(entry, params, info)
	if m.Price != (price{}) && (m.Price.Input == "" || m.Price.Output == "" && mode != "embedding") {
		entry.remark("its price lacks input or output, which Sluice then counts as free; LiteLLM takes the missing one from its list")
	}
	im.addModel(d, model, m)
	im.deployments = append(im.deployments, d)
	for _, section := range []setting{entry, params, info} {
		section.leaveOutRest()
	}
}

func readModel(entry, params, info setting) (m model) {
	limit := func(key string) decimal {
		s := first(params.take(key), entry.take(key), info.take(key))
		number := s.numberOrZero()
		if number == 0 {
			return ""
		}
		if key != "max_parallel_requests" {
			s.remark("is a limit in Sluice, where LiteLLM takes it for a weight; check that it is your real quota")
		}
		return newDecimal(math.Ceil(number))
	}
	perMillion := func(key string) decimal {
		if perToken := first(params.take(key), info.take(key)).number(); perToken != nil {
			return newDecimal(*perToken * 1e6)
		}
		return ""
	}
	m.Limits = limits{limit("rpm"), limit("tpm"), limit("max_parallel_requests")}
	m.Price = price{
		perMillion("input_cost_per_token"), perMillion("output_cost_per_token"),
		perMillion("cache_read_input_token_cost"), perMillion("cache_creation_input_token_cost"),
	}
	base := first(info.take("base_model"), params.take("base_model"))
	m.PriceAs = literal(base.text())
	if m.PriceAs != "" {
		base.im.out.PriceList = priceList
		base.remark("became price_as, so the result names LiteLLM's price list, which Sluice downloads daily")
	}
	return m
}

// addModel gives a provider the limits and price of one of its models, or the limits of all that a pattern passes on.
func (im *importer) addModel(d *deployment, name string, m model) {
	p := im.out.Providers[d.target.Provider]
	if m == (model{}) {
		return
	}
	if strings.Contains(name, "*") {
		p.Limits = cmp.Or(p.Limits, m.Limits)
		if m != (model{Limits: p.Limits}) {
			d.entry.remark("its price, or its own limits, are left out: under a pattern, a provider has one set of limits and no price")
		}
		return
	}
	earlier := p.Models[name]
	joined := model{cmp.Or(earlier.Limits, m.Limits), cmp.Or(earlier.Price, m.Price), cmp.Or(earlier.PriceAs, m.PriceAs)}
	if joined != (model{cmp.Or(m.Limits, earlier.Limits), cmp.Or(m.Price, earlier.Price), cmp.Or(m.PriceAs, earlier.PriceAs)}) {
		d.entry.remark("an earlier deployment has this model at this account, so that one's limits and price hold for both")
	}
	if p.Models == nil {
		p.Models = map[string]model{}
	}
	p.Models[name] = joined
}
