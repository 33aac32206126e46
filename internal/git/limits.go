package git

import (
	"cmp"
	"time"

	"github.com/docker/go-units"
)

// The defaults of Limits.
const (
	DefaultFileSize       = 4 << 20
	DefaultCommitSize     = 48 << 20
	DefaultRefsSize       = 16 << 20
	DefaultEntries        = 200_000
	DefaultDepth          = 100
	DefaultStall          = 10 * time.Second
	DefaultResolveTimeout = 20 * time.Second
	DefaultFetchTimeout   = 60 * time.Second
)

// Limits bound the memory and the time that a server can take. A zero field means its default.
type Limits struct {
	// File is the most bytes in one file. Open refuses a larger one, and other files are not affected.
	File int64
	// Commit is the most bytes that one commit's directories and fetched files take in memory. A server without
	// filters sends every file.
	Commit int64
	// Refs is the most bytes in the server's list of branches and tags.
	Refs int64
	// Entries is the most files and directories in a commit, and Depth is how deeply directories may nest.
	Entries, Depth int
	// Stall is the longest that the server may send nothing.
	Stall time.Duration
	// Resolve is the longest that a Resolve takes. Fetch is the same for a Fetch, and for each Load.
	Resolve, Fetch time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		File:    cmp.Or(l.File, DefaultFileSize),
		Commit:  cmp.Or(l.Commit, DefaultCommitSize),
		Refs:    cmp.Or(l.Refs, DefaultRefsSize),
		Entries: cmp.Or(l.Entries, DefaultEntries),
		Depth:   cmp.Or(l.Depth, DefaultDepth),
		Stall:   cmp.Or(l.Stall, DefaultStall),
		Resolve: cmp.Or(l.Resolve, DefaultResolveTimeout),
		Fetch:   cmp.Or(l.Fetch, DefaultFetchTimeout),
	}
}

// inUnits writes a size such as "4.5 MiB".
func inUnits(bytes int64) string {
	return units.CustomSize("%.4g %s", float64(bytes), 1024, []string{"bytes", "KiB", "MiB", "GiB", "TiB"})
}
