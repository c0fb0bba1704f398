// Package openapi checks what describes the API, /openapi.json and the docs, against the product.
package openapi
