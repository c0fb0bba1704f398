// Apicheck lists what a program written against the release could use, and a newer tree has taken away
// or changed: exported Go names, and the routes and fields of the OpenAPI document.
//
//	go run ./internal/lab/apicheck RELEASED_TREE NEW_TREE
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("give two folders: the released tree and the new one")
	}
	inGo, err := goBreaks(args[0], args[1])
	if err != nil {
		return err
	}
	inHTTP, err := httpBreaks(args[0], args[1])
	if err != nil {
		return err
	}
	if breaks := append(inGo, inHTTP...); len(breaks) > 0 {
		return fmt.Errorf("these changes break programs written against the release (see docs/compatibility.md):\n%s", strings.Join(breaks, "\n"))
	}
	return nil
}
