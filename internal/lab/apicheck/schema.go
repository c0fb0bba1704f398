package main

import (
	"reflect"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// direction says who sends a value. A request may come to allow more, and a response to promise more.
type direction int

const (
	request direction = iota
	response
)

type schemaPair struct {
	was, is *openapi3.Schema
	in      direction
}

// schema reports a change to a shared schema once, at the first place that uses it.
func (d *httpDiff) schema(at string, in direction, wasRef, isRef *openapi3.SchemaRef) {
	if wasRef == nil {
		return
	}
	if isRef == nil {
		d.report(at, "removed")
		return
	}
	was, is := wasRef.Value, isRef.Value
	if d.visited[schemaPair{was, is, in}] {
		return
	}
	d.visited[schemaPair{was, is, in}] = true

	if !slices.Equal(was.Type.Slice(), is.Type.Slice()) || was.Format != is.Format {
		d.report(at, "changed from %v %q to %v %q", was.Type.Slice(), was.Format, is.Type.Slice(), is.Format)
		return
	}
	if len(is.OneOf)+len(is.AnyOf)+len(is.AllOf) > 0 || is.Not != nil {
		d.report(at, "uses oneOf, anyOf, allOf or not, which apicheck cannot compare")
	}
	for _, value := range was.Enum {
		if len(is.Enum) > 0 && !slices.Contains(is.Enum, value) {
			d.report(at, "lost the value %v", value)
		}
	}
	if in == request {
		d.stillAccepted(at, was, is)
	} else {
		d.stillPromised(at, was, is)
	}
	eachKept(d, at+".", was.Properties, is.Properties, func(at string, was, is *openapi3.SchemaRef) { d.schema(at, in, was, is) })
	d.schema(at+"[]", in, was.Items, is.Items)
	d.schema(at+".*", in, was.AdditionalProperties.Schema, is.AdditionalProperties.Schema)
}

func (d *httpDiff) stillAccepted(at string, was, is *openapi3.Schema) {
	for _, field := range is.Required {
		if !slices.Contains(was.Required, field) {
			d.report(at+"."+field, "newly required")
		}
	}
	if was.Default != nil && !reflect.DeepEqual(was.Default, is.Default) {
		d.report(at, "default changed from %v to %v", was.Default, is.Default)
	}
	narrowed := was.Nullable && !is.Nullable ||
		len(was.Enum) == 0 && len(is.Enum) > 0 ||
		is.Pattern != "" && is.Pattern != was.Pattern ||
		isOpen(was) && !isOpen(is) ||
		is.Min != nil && (was.Min == nil || *is.Min > *was.Min) ||
		is.MinLength > was.MinLength || is.MinItems > was.MinItems || is.MinProps > was.MinProps ||
		lowered(was.Max, is.Max) || lowered(was.MaxLength, is.MaxLength) ||
		lowered(was.MaxItems, is.MaxItems) || lowered(was.MaxProps, is.MaxProps)
	if narrowed {
		d.report(at, "accepts fewer values")
	}
}

func (d *httpDiff) stillPromised(at string, was, is *openapi3.Schema) {
	for _, field := range was.Required {
		if is.Properties[field] != nil && !slices.Contains(is.Required, field) {
			d.report(at+"."+field, "no longer always sent")
		}
	}
	if is.Nullable && !was.Nullable {
		d.report(at, "may now be null")
	}
}

// isOpen reports whether an object may have fields that its schema does not list.
func isOpen(schema *openapi3.Schema) bool {
	return schema.AdditionalProperties.Has == nil || *schema.AdditionalProperties.Has
}

func lowered[T uint64 | float64](was, is *T) bool { return is != nil && (was == nil || *is < *was) }
