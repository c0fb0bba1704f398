package config

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/goccy/go-yaml/ast"
)

// maxExactInteger is the largest count that survives being read as a float.
const maxExactInteger = 1 << 53

func (d *decoder) decodeScalar(node ast.Node, into reflect.Value, at keyPath) {
	text, ok := scalarText(node)
	if !ok {
		d.add(at, "must be a single value, not a list or a mapping")
		return
	}
	d.public[at.String()] = publicPart(text, at)
	text, known := d.expand(text, at)
	if !known && into.Kind() != reflect.String {
		return
	}
	if err := setScalar(into, strings.TrimSpace(text)); err != nil {
		d.add(at, "%v", err)
	}
}

// scalarText returns a value as it was written, so that a name such as 1.10 or no stays text.
func scalarText(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.StringNode:
		return n.Value, true
	case *ast.LiteralNode:
		return n.Value.Value, true
	case ast.ScalarNode:
		return n.GetToken().Value, true
	}
	return "", false
}

// setScalar reads text as the type of into. Its errors never quote the text, which may be a secret.
func setScalar(into reflect.Value, text string) error {
	switch field := into.Addr().Interface().(type) {
	case *time.Duration:
		duration, err := time.ParseDuration(text)
		if err != nil {
			return errors.New("must be a duration in ms, s, m or h, like 500ms, 30s or 168h")
		}
		*field = duration
	case *time.Time:
		if field.UnmarshalText([]byte(text)) != nil {
			return errors.New("must be a time in RFC 3339, like 2027-01-31T00:00:00Z")
		}
	case *Sync:
		interval, err := time.ParseDuration(text)
		if err != nil && text != "always" {
			return errors.New("must be a duration like 1s, or always")
		}
		*field = Sync{Always: text == "always", Interval: interval}
	case *ByteSize:
		// The library drops commas, and would read 1,5MiB as 15MiB.
		size, err := humanize.ParseBytes(text)
		if err != nil || size > maxExactInteger || strings.Contains(text, ",") {
			return errors.New("must be a size, like 512KiB or 32MiB")
		}
		*field = ByteSize(size)
	case *float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return errors.New("must be a number, like 500 or 1.25")
		}
		*field = number
	case *bool:
		*field = strings.EqualFold(text, "true")
		if !*field && !strings.EqualFold(text, "false") {
			return errors.New("must be true or false")
		}
	case *int, *int64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number != math.Trunc(number) || math.Abs(number) > maxExactInteger {
			return errors.New("must be a whole number")
		}
		into.SetInt(int64(number))
	default:
		into.SetString(text)
	}
	return nil
}
