// Package limits tests tenants' own limits and hard budgets on the built binary.
package limits
