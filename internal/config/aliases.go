package config

import "github.com/goccy/go-yaml/ast"

// resolveAliases finds the value that each alias stands for.
func resolveAliases(root ast.Node) map[*ast.AliasNode]ast.Node {
	v := aliasVisitor{anchors: map[string]ast.Node{}, aliases: map[*ast.AliasNode]ast.Node{}}
	ast.Walk(v, root)
	return v.aliases
}

type aliasVisitor struct {
	anchors map[string]ast.Node
	aliases map[*ast.AliasNode]ast.Node
}

func (v aliasVisitor) Visit(node ast.Node) ast.Visitor {
	switch n := node.(type) {
	case *ast.AnchorNode:
		// An anchor counts only after its value, so no alias can lead back to itself.
		ast.Walk(v, n.Value)
		v.anchors[n.Name.GetToken().Value] = n.Value
		return nil
	case *ast.AliasNode:
		v.aliases[n] = v.anchors[n.Value.GetToken().Value]
	}
	return v
}
