package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 4 << 20
	// maxNesting is far above what any setting needs. The parser's memory grows with its square.
	maxNesting = 64
)

// Load reads the file at path for a process that runs the given roles. See Parse.
func Load(path string, roles Roles) (*Config, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, roles, os.LookupEnv)
}

// ReadFile returns a configuration file's text. Of a file that is too large, it reads enough to tell.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return text, nil
}

// Parse reads a configuration and fills in its defaults. Secrets that the roles do not use are
// left empty, so with no roles it only checks. The error names every mistake, one a line.
func Parse(name string, text []byte, roles Roles, lookupEnv func(string) (string, bool)) (*Config, error) {
	file, err := parseFile(name, text, roles, lookupEnv)
	if err != nil {
		return nil, err
	}
	return file.config, nil
}

// parsedFile is a valid configuration, and what a reload needs to know of how it was written.
type parsedFile struct {
	config *Config
	*mistakes
	// public has each written value without its secrets, by its path.
	public map[string]string
	// derivesTenantCap is true if jobs.max_queued_per_tenant follows from jobs.max_queued.
	derivesTenantCap bool
}

func parseFile(name string, text []byte, roles Roles, lookupEnv func(string) (string, bool)) (*parsedFile, error) {
	found := newMistakes(name)
	root := parseDocument(text, found)
	if err := found.err(); err != nil {
		return nil, err
	}

	c := fixedDefaults()
	d := decoder{mistakes: found, roles: roles, lookupEnv: lookupEnv, aliases: resolveAliases(root), public: map[string]string{}}
	d.decode(root, reflect.ValueOf(c).Elem(), nil)
	file := &parsedFile{config: c, mistakes: found, public: d.public, derivesTenantCap: c.Jobs.MaxQueuedPerTenant == 0}

	c.deriveWebhooks(d.public)
	c.deriveDefaults(true)
	checked := roles
	if roles == (Roles{}) {
		checked = AllRoles
	}
	(&validator{Config: c, mistakes: found, roles: checked}).run()
	if err := found.err(); err != nil {
		return nil, err
	}
	c.dropUnusedSecrets(roles)
	return file, nil
}

// parseDocument returns the file's one YAML document, or nil if it is empty.
func parseDocument(text []byte, found *mistakes) ast.Node {
	if len(text) > maxFileSize {
		found.addLine(1, "the file is larger than %d MiB", maxFileSize>>20)
		return nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		found.addLine(1, "the file is not text: %v", err)
		return nil
	}
	// The lexer counts a CRLF after a comment as two lines.
	tokens := lexer.Tokenize(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	if line, ok := tooDeep(tokens); ok {
		found.addLine(line, "nested more than %d deep", maxNesting)
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		addSyntaxError(err, found)
		return nil
	}

	var root ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			found.addLine(lineOf(doc.Body), "a second YAML document: the file holds one")
		}
		root = doc.Body
	}
	return root
}

func tooDeep(tokens token.Tokens) (line int, ok bool) {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxNesting {
			return t.Position.Line, true
		}
	}
	return 0, false
}

// addSyntaxError leaves out the parser's excerpt of the file, which could show a secret.
func addSyntaxError(err error, found *mistakes) {
	var syntax yaml.Error
	if !errors.As(err, &syntax) || syntax.GetToken() == nil {
		found.addLine(1, "not valid YAML")
		return
	}
	at := syntax.GetToken()
	message, _, _ := strings.Cut(syntax.GetMessage(), ` "`)
	for t := at; t != nil && t.Position.Line == at.Position.Line; t = t.Next {
		if t.Type == token.MappingStartType && t.Prev != nil && strings.HasSuffix(t.Prev.Value, "$") {
			message = `inside { } or [ ], write "${NAME}" in quotes`
		}
		if strings.ContainsRune(t.Value, '\u00a0') {
			message = "the line has a no-break space (U+00A0); type a plain space in its place"
			break
		}
	}
	found.addLine(at.Position.Line, "not valid YAML: %s", message)
}
