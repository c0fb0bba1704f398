package litellm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// maxIncludes bounds the files of one import, since includes can repeat one another.
const maxIncludes = 256

// read returns a file joined with those that it includes. As in LiteLLM, their lists are appended and their other
// settings replace the file's own.
func (im *importer) read(path string, includers []string) (setting, error) {
	tree, err := config.ReadTree(path)
	if err != nil {
		return setting{}, err
	}
	im.register(tree, path)
	root := setting{Node: tree, im: im}
	if tree.Kind != config.Mapping {
		return root, fmt.Errorf("%s:%d: a LiteLLM proxy's configuration is a mapping with a model_list", path, tree.Line)
	}
	includers = append(includers, filepath.Clean(path))
	for _, include := range root.take("include").items() {
		other := include.text()
		if !filepath.IsAbs(other) {
			other = filepath.Join(filepath.Dir(path), other)
		}
		im.includes++
		if slices.Contains(includers, other) || im.includes > maxIncludes {
			return root, fmt.Errorf("%s:%d: the includes form a circle, or are more than %d", path, include.Line, maxIncludes)
		}
		included, err := im.read(other, includers)
		if err != nil {
			return root, fmt.Errorf("%s:%d: %w", path, include.Line, err)
		}
		for _, section := range included.Children {
			if own := root.take(section.Key); own.Kind == config.List && section.Kind == config.List {
				section.Children = append(own.Children, section.Children...)
			} else if own.isSet() {
				own.remark("is left out, since %s replaces it", other)
			}
			root.Children = append(root.Children, section)
		}
	}
	return root, nil
}

func (im *importer) register(node *config.Node, file string) {
	im.files[node] = file
	if name, isVariable := strings.CutPrefix(node.Text, fromEnvironment); isVariable {
		im.variableNames[name] = 1
	}
	for _, child := range node.Children {
		im.register(child, file)
	}
}
