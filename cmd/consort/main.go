// Command consort trains one model on data that cannot be pooled.
package main

import (
	"context"
	"os"

	"github.com/consort-fl/consort/internal/cli"
)

func main() { os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }
