// Package containment tests on the built binary that one request, model or tenant cannot stop the others.
package containment
