// Package litellm turns a LiteLLM proxy's config.yaml into a configuration for Sluice.
//
// The import takes from the file each setting that it understands, and names all that remain. So none is lost unnoticed.
// No remark or error quotes a value that could be a secret.
package litellm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/sluice-llm/sluice/internal/config"
)

// Result is a configuration, and what its user should know of how it differs from the file.
type Result struct {
	YAML    []byte
	Remarks []string
}

type importer struct {
	lookupEnv func(string) (string, bool)
	// files has the file of each value. variables are those of environment_variables.
	files     map[*config.Node]string
	variables map[string]string
	includes  int

	variableNames, providerNames, poolNames names

	out         output
	credentials map[string]setting
	accounts    map[string]string // the names of providers, by their identity
	deployments []*deployment

	remarks, mistakes []note
}

// Import reads the file at path, and those that it includes. The error names each mistake with its line.
func Import(path string, lookupEnv func(string) (string, bool)) (Result, error) {
	im := &importer{
		lookupEnv: lookupEnv, files: map[*config.Node]string{}, variables: map[string]string{},
		variableNames: names{}, providerNames: names{}, poolNames: names{},
		credentials: map[string]setting{}, accounts: map[string]string{},
		out: output{Providers: map[string]*provider{}, Pools: map[string]pool{}, Models: map[string][]target{}},
	}
	root, err := im.read(path, nil)
	if err != nil {
		return Result{}, err
	}
	im.convert(root)
	if len(im.mistakes) > 0 {
		var all []error
		for _, mistake := range inOrder(im.mistakes) {
			all = append(all, errors.New(mistake))
		}
		return Result{}, errors.Join(all...)
	}
	result := Result{Remarks: inOrder(im.remarks)}
	if len(im.out.Models) == 0 {
		return result, fmt.Errorf("%s:%d: no deployment can be imported", path, root.Line)
	}
	result.YAML, err = yaml.MarshalWithOptions(im.out, yaml.IndentSequence(true), yaml.CustomMarshaler(quoteUnlessPlain))
	if im.out.PriceList == "" {
		result.YAML = append(result.YAML, priceListHint...)
	}
	if err == nil {
		_, err = config.Parse("the result", result.YAML, config.Roles{}, lookupEnv)
	}
	return result, err
}

func (im *importer) convert(root setting) {
	list := root.take("model_list")
	if list.Kind != config.List {
		cmp.Or(list.ifSet(), &root).fail("a LiteLLM proxy's configuration has a model_list, with an entry for each deployment")
		return
	}
	for _, variable := range root.take("environment_variables").fields() {
		im.variables[variable.Key] = variable.Text
		variable.remark("is left out; set it in Sluice's environment if the result names it")
	}
	for _, credential := range root.take("credential_list").items() {
		im.credentials[credential.take("credential_name").text()] = credential.take("credential_values")
	}
	for _, entry := range list.items() {
		im.addDeployment(entry)
	}
	router, library, general := root.take("router_settings"), root.take("litellm_settings"), root.take("general_settings")
	im.route(router, library)
	im.setRetries(router, library)
	im.out.AdminKey = general.take("master_key").orVariable("LITELLM_MASTER_KEY").secret("SLUICE_ADMIN_KEY")
	if inDatabase := general.take("store_model_in_db"); inDatabase.isTrue() {
		inDatabase.remark("models and keys in LiteLLM's database are not imported")
	}
	for _, section := range []setting{root, router, library, general} {
		section.leaveOutRest()
	}
}

// note is a remark or a mistake.
type note struct {
	file string
	line int
	text string
}

func inOrder(notes []note) (lines []string) {
	slices.SortFunc(notes, func(a, b note) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	for _, n := range notes {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", n.file, n.line, n.text))
	}
	return slices.Compact(lines)
}
