// Package batchfile reads a batch's file: one JSON object a line, however an editor saved it, or Anthropic's list.
package batchfile

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	maxMistakes = 100
	maxCustomID = 512
)

// Rules are what a file is held to.
type Rules struct {
	Endpoint     string
	MaxLines     int
	MaxLineBytes int
	// Label checks the tenant and the feature that a line names, and fills in those that it does not. It also checks
	// that the caller may use the line's model.
	Label func(*subjects.BatchLine) error
}

// Read passes each line to take until one has a mistake, and returns the first hundred mistakes.
func Read(file io.Reader, rules Rules, take func(subjects.BatchLine) error) ([]api.BatchError, error) {
	text := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines := bufio.NewScanner(text)
	lines.Split(splitter(text))
	lines.Buffer(make([]byte, 0, min(rules.MaxLineBytes, 64<<10)), rules.MaxLineBytes)
	c := checker{Rules: rules, seen: map[[sha256.Size]byte]int{}}
	requests := 0
	for len(c.mistakes) < maxMistakes && lines.Scan() {
		c.number++
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		if requests++; requests == 1 && text[0] == '[' {
			return c.refuse("invalid_json_line", "", "the file is a JSON array; a batch is JSON Lines, one object a line with no brackets or commas between them"), nil
		} else if requests > rules.MaxLines {
			return c.refuse("too_many_lines", "", "the file has more than batches.max_lines requests, %d", rules.MaxLines), nil
		}
		if line := c.check(text); len(c.mistakes) == 0 {
			if err := take(line); err != nil {
				return nil, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		c.number++
		return c.refuse(api.TooLarge.Name, "", "the line is longer than jobs.max_body allows; a batch has one JSON object a line"), nil
	case err == nil && requests == 0:
		return []api.BatchError{{Code: "empty_file", Message: "the file has no requests"}}, nil
	default:
		return c.mistakes, err
	}
}

type checker struct {
	Rules
	number int
	// seen has the line on which each custom_id, by its hash, first stood.
	seen     map[[sha256.Size]byte]int
	mistakes []api.BatchError
}

func (c *checker) refuse(code, param, format string, args ...any) []api.BatchError {
	c.mistakes = append(c.mistakes, api.BatchError{Code: code, Param: param, Line: c.number, Message: fmt.Sprintf(format, args...)})
	return c.mistakes
}

type request struct {
	CustomID string          `json:"custom_id"`
	Method   string          `json:"method"`
	URL      string          `json:"url"`
	Body     json.RawMessage `json:"body"`
	// Params is Anthropic's name for the body.
	Params json.RawMessage `json:"params"`
	Sluice struct {
		Tenant  string `json:"tenant"`
		Feature string `json:"feature"`
	} `json:"sluice"`
}

func (c *checker) check(text []byte) subjects.BatchLine {
	var r request
	err := json.Unmarshal(text, &r)
	if r.Body == nil && r.Params != nil {
		r.Body, r.URL = r.Params, cmp.Or(r.URL, string(wire.Messages))
	}
	line := subjects.BatchLine{CustomID: r.CustomID, Tenant: r.Sluice.Tenant, Feature: r.Sluice.Feature, Body: r.Body}
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	id := sha256.Sum256([]byte(r.CustomID))
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		c.refuse("invalid_encoding", "", "the line is not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	case mistyped && mismatch.Field != "":
		c.refuse(api.InvalidRequest.Name, mismatch.Field, "%s has the wrong type: it cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil:
		c.refuse("invalid_json_line", "", "the line is not one complete JSON object")
	case r.CustomID == "" || len(r.CustomID) > maxCustomID:
		c.refuse(api.InvalidRequest.Name, "custom_id", "custom_id must be a string of 1 to %d bytes", maxCustomID)
	case c.seen[id] > 0:
		c.refuse("duplicate_custom_id", "custom_id", "the custom_id %q is already used on line %d", r.CustomID, c.seen[id])
	case !strings.EqualFold(cmp.Or(r.Method, "POST"), "POST"):
		c.refuse(api.InvalidRequest.Name, "method", "method must be POST")
	case cmp.Or(wire.WithVersion(r.URL), c.Endpoint) != c.Endpoint:
		c.refuse("mismatched_url", "url", "url must be the batch's endpoint, %s, not %.80q", c.Endpoint, r.URL)
	case !bytes.HasPrefix(r.Body, []byte("{")):
		c.refuse(api.InvalidRequest.Name, "body", "body must be a JSON object")
	default:
		if why, refused := errors.AsType[*api.Refusal](c.Label(&line)); refused {
			c.refuse(why.Code.Name, paramOf(why), "%s", why.Message)
		}
	}
	c.seen[id] = cmp.Or(c.seen[id], c.number)
	return line
}

// paramOf names the field of a line that Label refused.
func paramOf(why *api.Refusal) string {
	if why.Param == "" || why.Param == "tenant" || why.Param == "feature" {
		return "sluice"
	}
	return why.Param
}
