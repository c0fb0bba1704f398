package rawjson

import (
	"maps"
	"slices"
	"strings"
)

// Without copies JSON without the fields at those paths, and returns the paths that it had. A path is names with dots
// between them, and leads through every object in a list. If it had none, the JSON itself is returned.
func Without(json []byte, paths []string) (rest []byte, found []string) {
	for _, path := range paths {
		if has(Of(json), path) {
			found = append(found, path)
		}
	}
	if found == nil {
		return json, nil
	}
	w := Writer{Bytes: make([]byte, 0, len(json))}
	w.without(Of(json), found)
	return w.Bytes, found
}

func has(v Value, path string) bool {
	for _, item := range v.Items() {
		if item.IsObject() && has(item, path) { // each list within a list would cost another pass over all of it
			return true
		}
	}
	first, rest, nested := strings.Cut(path, ".")
	for name, value := range v.Fields {
		if name == first && (!nested || has(value, rest)) {
			return true
		}
	}
	return false
}

func (w *Writer) without(v Value, paths []string) {
	switch {
	case len(paths) > 0 && v.IsList():
		w.List("")
		for _, item := range v.Items() {
			if item.IsObject() {
				w.without(item, paths)
			} else {
				w.Raw("", item)
			}
		}
		w.End()
	case len(paths) > 0 && v.IsObject():
		w.Object("")
		for name, value := range v.Fields {
			if !slices.Contains(paths, name) {
				w.Field(name).without(value, below(name, paths))
			}
		}
		w.End()
	default:
		w.Raw("", v)
	}
}

func below(name string, paths []string) (inner []string) {
	for _, path := range paths {
		if first, rest, nested := strings.Cut(path, "."); nested && first == name {
			inner = append(inner, rest)
		}
	}
	return inner
}

// Merged copies an object with the fields of another set in it. Objects are merged, and other values replaced.
// A field that is set is written once, however often the object repeats its name.
func Merged(json []byte, set Value) []byte {
	w := Writer{Bytes: make([]byte, 0, len(json)+len(set))}
	w.merge(Of(json), set)
	return w.Bytes
}

func (w *Writer) merge(v, set Value) {
	if !v.IsObject() || !set.IsObject() {
		w.Raw("", set)
		return
	}
	values, written := maps.Collect(set.Fields), map[string]bool{}
	w.Object("")
	for name, old := range v.Fields {
		if value, isSet := values[name]; !isSet {
			w.Field(name).Raw("", old)
		} else if !written[name] {
			w.Field(name).merge(old, value)
			written[name] = true
		}
	}
	for name, value := range set.Fields {
		if !written[name] {
			w.Field(name).Raw("", value)
		}
	}
	w.End()
}
