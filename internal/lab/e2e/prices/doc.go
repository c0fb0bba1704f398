// Package prices tests, on the built binary, that a call is booked at what its provider bills.
package prices
