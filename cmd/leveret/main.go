// Leveret is a message broker. Run "leveret --help".
package main

import (
	"os"

	"github.com/leveret-mq/leveret/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr)) }
