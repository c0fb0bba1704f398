package litellm

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// fromEnvironment starts a value that names a variable.
const fromEnvironment = "os.environ/"

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// settingName matches the part of a key that is safe to show. The rest may be a secret, as in "api_key:sk-1".
	settingName = regexp.MustCompile(`^[A-Za-z0-9_.*/-]{0,64}`)
)

// setting is a value of the file, with its path. One that the file lacks is null, and has its parent's line.
type setting struct {
	*config.Node
	im   *importer
	path string
}

func (s setting) isSet() bool { return s.Kind != config.Null }

func (s setting) ifSet() *setting {
	if !s.isSet() {
		return nil
	}
	return &s
}

// first returns the first of the settings that is set, and leaves out the others.
func first(settings ...setting) setting {
	i := max(0, slices.IndexFunc(settings, setting.isSet))
	for _, other := range settings[i+1:] {
		if other.isSet() && (other.Text != settings[i].Text || other.Children != nil) {
			other.remark("is left out, since %s overrides it", settings[i].path)
		}
	}
	return settings[i]
}

func (s setting) child(node *config.Node) setting {
	return setting{node, s.im, strings.TrimPrefix(s.path+"."+settingName.FindString(node.Key), ".")}
}

// take removes a key from a mapping, and returns its value.
func (s setting) take(key string) setting {
	if i := slices.IndexFunc(s.Children, func(n *config.Node) bool { return n.Key == key }); i >= 0 && s.is(config.Mapping, "a mapping") {
		taken := s.child(s.Children[i])
		s.Children = slices.Delete(s.Children, i, i+1)
		return taken
	}
	s.is(config.Mapping, "a mapping")
	absent := &config.Node{Key: key, Line: s.Line}
	s.im.files[absent] = s.im.files[s.Node]
	return s.child(absent)
}

// clone returns a mapping from which keys can be taken while s keeps them.
func (s setting) clone() setting {
	node := *s.Node
	node.Children = slices.Clone(node.Children)
	s.im.files[&node] = s.im.files[s.Node]
	return setting{&node, s.im, s.path}
}

// is reports whether the setting has that kind. If it is set and has another, that is a mistake.
func (s setting) is(kind config.NodeKind, what string) bool {
	if s.Kind != kind && s.isSet() {
		s.fail("must be %s", what)
	}
	return s.Kind == kind
}

func (s setting) fields() (fields []setting) {
	if s.is(config.Mapping, "a mapping") {
		for _, node := range s.Children {
			fields = append(fields, s.child(node))
		}
	}
	return fields
}

func (s setting) items() (items []setting) {
	if s.is(config.List, "a list") {
		for i, node := range s.Children {
			items = append(items, setting{node, s.im, fmt.Sprintf("%s[%d]", s.path, i)})
		}
	}
	return items
}

// written returns a scalar as the file has it, or the name of the variable that stands for it.
func (s setting) written() (text string, isVariable bool) {
	if s.Kind == config.List || s.Kind == config.Mapping {
		s.fail("must be a single value")
	}
	text, isVariable = strings.CutPrefix(strings.TrimSpace(s.Text), fromEnvironment)
	if isVariable && !variableName.MatchString(text) {
		s.fail("has no variable's name after %s", fromEnvironment)
	}
	return text, isVariable
}

// text returns a value that is no secret. A variable is read now, since the import depends on its value.
func (s setting) text() string {
	text, isVariable := s.written()
	if !isVariable {
		return text
	}
	value, known := s.im.variable(text)
	if !known {
		s.remark("is left out, since %s is not set; set it and import again", text)
	}
	return strings.TrimSpace(value)
}

// variable reads a variable as LiteLLM would: environment_variables wins over the environment.
func (im *importer) variable(name string) (value string, known bool) {
	if value, known = im.variables[name]; known {
		return value, true
	}
	return im.lookupEnv(name)
}

// orVariable returns a reference to the variable, if that has a value and the setting has none.
func (s setting) orVariable(name string) setting {
	if value, _ := s.im.variable(name); value == "" || s.Text != "" || s.Children != nil {
		return s
	}
	s.remark("is not given, so it is taken from %s, which is set", name)
	s = s.clone()
	s.Kind, s.Text = config.Text, fromEnvironment+name
	return s
}

// number returns a value that is not negative, or nil.
func (s setting) number() *float64 {
	text := s.text()
	if text == "" {
		return nil
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || math.IsNaN(number) || number < 0 || number > 1e12 {
		s.fail("must be a number that is not negative, like 1000 or 3e-7")
		return nil
	}
	return &number
}

func (s setting) numberOrZero() float64 {
	if number := s.number(); number != nil {
		return *number
	}
	return 0
}

func (s setting) isTrue() bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s.text()))
}

// secret returns a reference to a variable. For a value that the file spells out, it makes one up from the given name.
func (s setting) secret(name string) string {
	text, isVariable := s.written()
	if text == "" {
		return ""
	}
	if !isVariable {
		name = strings.ToUpper(notInVariable.ReplaceAllString(name, "_"))
		if !variableName.MatchString(name) { // it starts with a digit, as an IP address does
			name = "SERVER_" + name
		}
		text = s.im.variableNames.unique(name, "_")
		s.remark("is not printed; put its value in the variable %s", text)
	}
	return "${" + text + "}"
}

var notInVariable = regexp.MustCompile(`[^A-Za-z0-9]+`)

// names has the names that are taken, each with the last number that was put after it.
type names map[string]int

// unique takes the name, with a number after it if it is taken already.
func (taken names) unique(name, separator string) string {
	candidate := name
	for taken[candidate] > 0 {
		taken[name]++
		candidate = name + separator + strconv.Itoa(taken[name])
	}
	taken[candidate] = 1
	return candidate
}

// literal keeps Sluice from reading a variable in the text.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func (s setting) note(format string, args []any) note {
	return note{s.im.files[s.Node], s.Line, strings.TrimPrefix(s.path+": ", ": ") + fmt.Sprintf(format, args...)}
}

func (s setting) remark(format string, args ...any) {
	s.im.remarks = append(s.im.remarks, s.note(format, args))
}

func (s setting) fail(format string, args ...any) {
	s.im.mistakes = append(s.im.mistakes, s.note(format, args))
}

const cloudCredentials = "a worker signs in to a cloud with the credentials of its environment, the same for all deployments"

// advice says, by a setting's key, what takes its place.
var advice = map[string]string{
	"weight":           "a job goes to the member that can start it first",
	"routing_strategy": "a job goes to the member that can start it first",
	"drop_params":      "Sluice drops hints when it translates, and a target's drop names others",
	"timeout":          "timeouts are set for all providers",
	"stream_timeout":   "timeouts are set for all providers",
	"redis_host":       "Sluice's processes share their state through NATS",
	"database_url":     "Sluice needs a database of its own, under database.url",
	"max_budget":       "budgets are set for each tenant, under plans",
	"allowed_fails":    "Sluice finds outages and their end by itself",
	"cooldown_time":    "Sluice finds outages and their end by itself",

	"aws_access_key_id":  cloudCredentials,
	"aws_profile_name":   cloudCredentials,
	"aws_role_name":      cloudCredentials,
	"vertex_credentials": cloudCredentials,
}

// leaveOutRest names the keys of a mapping that nothing has taken.
func (s setting) leaveOutRest() {
	for _, field := range s.fields() {
		if instead := advice[field.Key]; instead != "" {
			field.remark("is left out: %s", instead)
		} else if field.isSet() || field.Key != settingName.FindString(field.Key) {
			field.remark("is left out")
		}
	}
}
