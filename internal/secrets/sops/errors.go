package sops

import (
	"errors"
	"fmt"
)

// These limits keep the time and memory for any input small. A Swarm secret holds only 500 KB.
const (
	maxInput  = 4 << 20
	maxOutput = 8 << 20
	// maxNodes counts values, comments, mappings and lists.
	maxNodes      = 20_000
	maxDepth      = 100
	maxRecipients = 256
)

const restore = "restore the file, and change it only with `sops edit`"

// ErrNoKey is matched by the error for a file that none of the given keys opens.
var ErrNoKey = errors.New("no key opens this SOPS file")

var (
	errTooLarge   = fmt.Errorf("the SOPS file is over %d MiB: split it", maxInput>>20)
	errLongOutput = fmt.Errorf("the SOPS file decrypts to over %d MiB: split it", maxOutput>>20)
	errTooMany    = fmt.Errorf("the SOPS file has over %d entries: split it", maxNodes)
	errTooDeep    = fmt.Errorf("the SOPS file is nested over %d levels deep: flatten it", maxDepth)
	errTooComplex = errors.New("the SOPS file's keys, aliases or pattern take too much work to read: simplify them")
)

// damaged is the error for a file that sops would not have written.
func damaged(format string, args ...any) error {
	return fmt.Errorf("the SOPS file is damaged, since %s: %s", fmt.Sprintf(format, args...), restore)
}
