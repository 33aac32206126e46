// Command stackop is the command line of stackop, and also its controller.
package main

import (
	"os"

	"github.com/stackop/stackop/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
