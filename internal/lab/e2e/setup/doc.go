// Package setup tests the commands that help to write a configuration.
package setup
