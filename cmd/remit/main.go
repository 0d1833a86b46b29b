// Remit hands bounded coding jobs to a supervised worker, and accepts only the
// exact tree that was tested and reviewed.
package main

import (
	"os"

	"remit/internal/cli"
	"remit/internal/sandbox"
)

func main() {
	sandbox.Main()
	os.Exit(cli.Main(os.Args[1:]))
}
