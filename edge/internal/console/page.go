// Package console holds the operator's page and draws its charts. The page is a client of the JSON API
// like any other: its files hold no data, and its scripts send the admin key as a header.
package console

import (
	"embed"
	"path"
)

// Policy is the page's Content-Security-Policy. It runs only its own files, talks only to its own edge,
// cannot be framed, and has no way to turn a string into markup.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Index is the file that loads the others.
const Index = "index.html"

//go:embed page
var files embed.FS

// Package mime would ask the system, and a browser runs no module that Windows calls text/plain.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// File returns one of the page's files.
func File(name string) (content []byte, contentType string, found bool) {
	content, err := files.ReadFile("page/" + name)
	return content, contentTypes[path.Ext(name)], err == nil
}
