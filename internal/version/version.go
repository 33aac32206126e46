// Package version says which release of stackop this binary is.
package version

import "runtime/debug"

// release is set by the Makefile, through the linker.
var release string

// String returns the release, such as v0.3.0, or "dev" for a build that has none.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
