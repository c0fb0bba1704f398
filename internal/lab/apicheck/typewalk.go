package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
)

// typeWalk follows every type that a program can reach from the public packages, in both trees at once.
// It compares an internal type by its exported fields and methods, whatever its name is now.
type typeWalk struct {
	released, current module
	visited           map[[2]types.Type]bool
	breaks            []string
}

func (w *typeWalk) comparePackage(was, is *types.Package) {
	for _, name := range was.Scope().Names() {
		// apidiff reports a name that is gone.
		if old, now := was.Scope().Lookup(name), is.Scope().Lookup(name); old.Exported() && now != nil {
			w.compare(was.Name()+"."+name, old.Type(), now.Type())
		}
	}
}

func (w *typeWalk) compare(name string, was, is types.Type) {
	if !w.fits(was, is) {
		w.report("%s: changed from %s to %s", name, short(was), short(is))
	}
}

func (w *typeWalk) report(format string, args ...any) {
	w.breaks = append(w.breaks, fmt.Sprintf(format, args...))
}

// fits reports whether code that used one type compiles with the other. What differs inside a named
// type is reported under that type's name instead.
func (w *typeWalk) fits(was, is types.Type) bool {
	is = types.Unalias(is)
	switch was := types.Unalias(was).(type) {
	case *types.Named:
		is, ok := is.(*types.Named)
		return ok && w.namedFits(was, is)
	case *types.Pointer:
		is, ok := is.(*types.Pointer)
		return ok && w.fits(was.Elem(), is.Elem())
	case *types.Slice:
		is, ok := is.(*types.Slice)
		return ok && w.fits(was.Elem(), is.Elem())
	case *types.Array:
		is, ok := is.(*types.Array)
		return ok && was.Len() == is.Len() && w.fits(was.Elem(), is.Elem())
	case *types.Chan:
		is, ok := is.(*types.Chan)
		return ok && was.Dir() == is.Dir() && w.fits(was.Elem(), is.Elem())
	case *types.Map:
		is, ok := is.(*types.Map)
		return ok && w.fits(was.Key(), is.Key()) && w.fits(was.Elem(), is.Elem())
	case *types.Signature:
		is, ok := is.(*types.Signature)
		return ok && was.Variadic() == is.Variadic() && w.fits(was.Params(), is.Params()) && w.fits(was.Results(), is.Results())
	case *types.Tuple:
		is, ok := is.(*types.Tuple)
		return ok && slices.EqualFunc(slices.Collect(was.Variables()), slices.Collect(is.Variables()), w.variableFits)
	case *types.Struct:
		is, ok := is.(*types.Struct)
		return ok && slices.EqualFunc(slices.Collect(was.Fields()), slices.Collect(is.Fields()), func(was, is *types.Var) bool {
			return was.Name() == is.Name() && w.variableFits(was, is)
		})
	default:
		return was.String() == is.String()
	}
}

func (w *typeWalk) variableFits(was, is *types.Var) bool { return w.fits(was.Type(), is.Type()) }

func (w *typeWalk) namedFits(was, is *types.Named) bool {
	if !slices.EqualFunc(slices.Collect(was.TypeArgs().Types()), slices.Collect(is.TypeArgs().Types()), w.fits) {
		return false
	}
	home := was.Obj().Pkg()
	if home != nil && w.current.packages[home.Path()] != nil {
		// A program can spell an exported name, so that name must stand for the new type.
		if was.Obj().Exported() && !declares(w.current.packages[home.Path()], was.Obj().Name(), is) {
			return false
		}
	} else if !w.released.isInternal(home) {
		return qualifiedName(was) == qualifiedName(is)
	}
	if pair := [2]types.Type{was.Origin(), is.Origin()}; !w.visited[pair] {
		w.visited[pair] = true
		w.compareMembers(was.Origin(), is.Origin())
	}
	return true
}

func (w *typeWalk) compareMembers(was, is *types.Named) {
	name, had, has := short(was), members(was), members(is)
	for _, member := range slices.Sorted(maps.Keys(had)) {
		if has[member] == nil {
			w.report("%s.%s: removed", name, member)
		} else {
			w.compare(name+"."+member, had[member], has[member])
		}
	}
	switch was.Underlying().(type) {
	case *types.Struct:
		if types.Comparable(was) && !types.Comparable(is) {
			w.report("%s: no longer comparable", name)
		}
	case *types.Interface:
		if types.NewMethodSet(is).Len() > types.NewMethodSet(was).Len() {
			w.report("%s: has a method that programs do not implement", name)
		}
	default:
		w.compare(name, was.Underlying(), is.Underlying())
	}
}

// members gives the type of each exported field and method, promoted ones included.
func members(t *types.Named) map[string]types.Type {
	found := map[string]types.Type{}
	for _, name := range memberNames(t, map[types.Type]bool{}) {
		if member, _, _ := types.LookupFieldOrMethod(t, true, nil, name); member != nil && member.Exported() {
			found[name] = member.Type()
		}
	}
	return found
}

func memberNames(t types.Type, seen map[types.Type]bool) (names []string) {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if seen[t] {
		return nil
	}
	seen[t] = true
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			names = append(names, method.Obj().Name())
		}
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			names = append(names, field.Name())
			if field.Embedded() {
				names = append(names, memberNames(field.Type(), seen)...)
			}
		}
	}
	return names
}

func declares(pkg *types.Package, name string, t *types.Named) bool {
	declared := pkg.Scope().Lookup(name)
	if declared == nil {
		return false
	}
	named, ok := types.Unalias(declared.Type()).(*types.Named)
	return ok && qualifiedName(named) == qualifiedName(t)
}

func qualifiedName(t *types.Named) string {
	if t.Obj().Pkg() == nil {
		return t.Obj().Name()
	}
	return t.Obj().Pkg().Path() + "." + t.Obj().Name()
}

func short(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
