package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// publicPackages are those that another module can import.
var publicPackages = []string{"./edge", "./workers", "./persistence", "./subjects"}

// module is the public packages of one tree, by import path.
type module struct {
	path     string
	packages map[string]*types.Package
}

func loadModule(tree string) (module, error) {
	loaded, err := packages.Load(&packages.Config{Dir: tree, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, publicPackages...)
	if err != nil {
		return module{}, fmt.Errorf("load the packages of %s: %w", tree, err)
	}
	m := module{packages: map[string]*types.Package{}}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return module{}, fmt.Errorf("load the packages of %s: %w", tree, pkg.Errors[0])
		}
		m.path, m.packages[pkg.PkgPath] = pkg.Module.Path, pkg.Types
	}
	return m, nil
}

// isInternal reports whether a package is one of the module's internal ones.
func (m module) isInternal(pkg *types.Package) bool {
	if pkg == nil {
		return false
	}
	path, ours := strings.CutPrefix(pkg.Path(), m.path+"/")
	return ours && slices.Contains(strings.Split(path, "/"), "internal")
}

// goBreaks lists the incompatible changes to the exported Go names.
//
// apidiff knows a type from another package only by its name. So it reports a rename that breaks
// nobody, of an internal type or of one that keeps an alias, and misses a field that an internal type
// has lost. typeWalk judges the changes of type that involve another of the module's packages, and
// apidiff all others.
func goBreaks(releasedTree, newTree string) ([]string, error) {
	released, err := loadModule(releasedTree)
	if err != nil {
		return nil, err
	}
	current, err := loadModule(newTree)
	if err != nil {
		return nil, err
	}
	var breaks []string
	walk := typeWalk{released: released, current: current, visited: map[[2]types.Type]bool{}}
	for _, path := range slices.Sorted(maps.Keys(released.packages)) {
		was, is := released.packages[path], current.packages[path]
		if is == nil {
			return nil, fmt.Errorf("%s has no package %s", newTree, path)
		}
		for _, change := range apidiff.Changes(was, is).Changes {
			leftToWalk := strings.Contains(change.Message, ": changed from ") && strings.Contains(change.Message, released.path+"/")
			if !change.Compatible && !leftToWalk {
				breaks = append(breaks, was.Name()+": "+change.Message)
			}
		}
		walk.comparePackage(was, is)
	}
	return append(breaks, walk.breaks...), nil
}
