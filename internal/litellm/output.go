package litellm

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"
)

// output has the keys of Sluice's configuration that an import can set. Unlike config.Config, it prints only those that are.
type output struct {
	Providers map[string]*provider `yaml:"providers"`
	Pools     map[string]pool      `yaml:"pools,omitempty"`
	Models    map[string][]target  `yaml:"models"`
	PriceList string               `yaml:"price_list,omitempty"`
	AdminKey  string               `yaml:"admin_key,omitempty"`
	Retry     struct {
		MaxAttempts int `yaml:"max_attempts,omitempty"`
	} `yaml:"retry,omitempty"`
	Timeouts struct {
		FirstByte string `yaml:"first_byte,omitempty"`
		Call      string `yaml:"call,omitempty"`
	} `yaml:"timeouts,omitempty"`
}

type provider struct {
	API        string            `yaml:"api,omitempty"`
	BaseURL    string            `yaml:"base_url,omitempty"`
	Auth       string            `yaml:"auth,omitempty"`
	APIKey     string            `yaml:"api_key,omitempty"`
	APIVersion string            `yaml:"api_version,omitempty"`
	Dialects   []string          `yaml:"dialects,omitempty,flow"`
	Headers    map[string]string `yaml:"headers,omitempty"`
	Limits     limits            `yaml:"limits,omitempty,flow"`
	Models     map[string]model  `yaml:"models,omitempty"`
}

type model struct {
	Limits  limits `yaml:"limits,omitempty,flow"`
	Price   price  `yaml:"price,omitempty,flow"`
	PriceAs string `yaml:"price_as,omitempty"`
}

type limits struct {
	RPM         decimal `yaml:"rpm,omitempty"`
	TPM         decimal `yaml:"tpm,omitempty"`
	Concurrency decimal `yaml:"concurrency,omitempty"`
}

type price struct {
	Input      decimal `yaml:"input,omitempty"`
	Output     decimal `yaml:"output,omitempty"`
	CacheRead  decimal `yaml:"cache_read,omitempty"`
	CacheWrite decimal `yaml:"cache_write,omitempty"`
}

// decimal is a number as it is printed. Unlike "0", the empty one is left out.
type decimal string

// newDecimal rounds away the noise of floating point, as in 2.9999999999999996.
func newDecimal(number float64) decimal {
	return decimal(strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(number, 'f', 9, 64), "0"), "."))
}

func (d decimal) MarshalYAML() ([]byte, error) { return []byte(d), nil }

var plainText = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_./-]*$`)

// quoteUnlessPlain prints a text. The library's own way spoils some, such as the stop sequence "\n\n".
func quoteUnlessPlain(text string) ([]byte, error) {
	if plainText.MatchString(text) && !token.IsNeedQuoted(text) {
		return []byte(text), nil
	}
	return []byte(strconv.Quote(text)), nil
}

type pool struct {
	Members []member `yaml:"members"`
}

type member struct {
	Provider string `yaml:"provider"`
	Model    string `yaml:"model,omitempty"`
}

type target struct {
	Provider   string        `yaml:"provider,omitempty"`
	Pool       string        `yaml:"pool,omitempty"`
	Model      string        `yaml:"model,omitempty"`
	FallbackOn []string      `yaml:"fallback_on,omitempty,flow"`
	Drop       []string      `yaml:"drop,omitempty,flow"`
	Set        yaml.MapSlice `yaml:"set,omitempty"`
}
