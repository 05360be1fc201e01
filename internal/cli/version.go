package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/kernel"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the vector kernels in use",
		Example: "  consort version\n  " + kernel.PathVariable + "=go consort version",
		Args:    arguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return say(command, "consort %s, %s %s/%s, %s kernels", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, kernel.Active())
		},
	}
}

// release is set by the linker in a release's binaries.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
