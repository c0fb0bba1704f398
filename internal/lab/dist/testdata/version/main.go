// Command version stands in for sluice, whose build with -trimpath would take minutes.
package main

var version = "unset"

func main() { println(version) }
