package config

import (
	"regexp"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// Node is a value in a YAML file of any shape, with its aliases followed.
type Node struct {
	// Key is set for a value in a mapping.
	Key  string
	Line int
	Kind NodeKind
	// Text is set for a scalar. Children are a list's items or a mapping's values.
	Text     string
	Children []*Node
}

// NodeKind is what a Node holds.
type NodeKind int

// The kinds of Node. A Literal is a number or a boolean.
const (
	Null NodeKind = iota
	Text
	Literal
	List
	Mapping
)

// oldBoolean matches the words that YAML 1.1, and so Python, also reads as booleans unless they are in quotes.
var oldBoolean = regexp.MustCompile(`^(yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$`)

// ReadTree reads another program's YAML file, within the limits of Sluice's own. The error names each mistake with its line.
func ReadTree(path string) (*Node, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	found := newMistakes(path)
	root := parseDocument(text, found)
	if root == nil || found.err() != nil {
		return &Node{Line: 1}, found.err()
	}
	d := decoder{mistakes: found, aliases: resolveAliases(root)}
	return d.tree(root, lineOf(root), nil), found.err()
}

func (d *decoder) tree(node ast.Node, line int, at keyPath) *Node {
	d.lines[at.String()] = line
	tree := &Node{Line: line}
	node = d.unwrap(node, at)
	if node == nil || d.values >= maxValues {
		return tree
	}
	d.countValue(node)
	switch n := node.(type) {
	case *ast.NullNode:
	case *ast.SequenceNode:
		tree.Kind = List
		for i, item := range n.Values {
			tree.Children = append(tree.Children, d.tree(item, lineOf(item), at.to(i)))
		}
	case ast.MapNode:
		tree.Kind = Mapping
		for _, e := range d.entries(node, at) {
			child := d.tree(e.value, e.line, at.to(e.key))
			child.Key, tree.Children = e.key, append(tree.Children, child)
		}
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		tree.Kind, tree.Text = Literal, node.GetToken().Value
	default:
		tree.Kind = Text
		tree.Text, _ = scalarText(node)
		if node.GetToken().Type == token.StringType && oldBoolean.MatchString(tree.Text) {
			tree.Kind = Literal
		}
	}
	return tree
}
