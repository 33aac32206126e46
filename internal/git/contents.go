package git

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/go-git/go-git/v6/plumbing"

	"github.com/stackop/stackop/internal/text"
)

// blob is a file's content. One over Limits.File has only its size.
type blob struct {
	data []byte
	size int64
}

func (b blob) isDropped() bool { return int64(len(b.data)) != b.size }

// contents holds the content of a commit's files by hash, and fetches more.
type contents struct {
	target *target
	limits Limits
	// turn lets one load run at a time, so that no file is fetched twice and together they keep to the limit.
	turn chan struct{}

	mu    sync.RWMutex
	blobs map[string]blob
	used  int64
}

func newContents(target *target, limits Limits, used int64) *contents {
	return &contents{target: target, limits: limits, used: used, turn: make(chan struct{}, 1), blobs: map[string]blob{}}
}

func (c *contents) get(hash string) (blob, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	b, ok := c.blobs[hash]
	return b, ok
}

func (c *contents) data(hash string) []byte {
	b, _ := c.get(hash)
	return b.data
}

func (c *contents) put(hash string, b blob) {
	if b.size > c.limits.File {
		b.data = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.blobs[hash]; !ok {
		c.blobs[hash] = b
		c.used += int64(len(b.data)) + objectOverhead
	}
}

// room is how many more bytes may be loaded.
func (c *contents) room() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.limits.Commit - c.used
}

// missing returns those of hashes that are not loaded, each once.
func (c *contents) missing(hashes []string) []string {
	return text.Distinct(slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool {
		_, ok := c.get(hash)
		return ok
	}))
}

// keep takes those of hashes that are among objects.
func (c *contents) keep(objects map[string]object, hashes []string) {
	for _, hash := range hashes {
		if o := objects[hash]; o.kind == plumbing.BlobObject {
			c.put(hash, blob{data: o.data, size: int64(len(o.data))})
		}
	}
}

// inherit takes those of hashes that earlier has loaded. It fills at most half of the limit, because files that no
// stack reads any more would otherwise pile up from commit to commit, and leave no room for those that one does.
func (c *contents) inherit(earlier *contents, hashes []string) {
	for _, hash := range hashes {
		b, ok := earlier.get(hash)
		fitsNow := b.isDropped() && b.size <= c.limits.File
		if ok && !fitsNow && c.room()-int64(len(b.data)) >= c.limits.Commit/2 {
			c.put(hash, b)
		}
	}
}

// load fetches those of hashes that are not loaded.
func (c *contents) load(call *call, hashes []string) error {
	if len(c.missing(hashes)) == 0 {
		return nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return c.fetch(call, hashes)
	case <-call.ctx.Done():
		return context.Cause(call.ctx)
	}
}

// fetch hangs up as soon as a file that is too large starts to arrive, since it may have gigabytes. A pack does not
// name its objects, so the file is found by asking for each half of those that are still missing.
func (c *contents) fetch(call *call, hashes []string) error {
	if hashes = c.missing(hashes); len(hashes) == 0 {
		return nil
	}
	pack := &pack{limits: packLimits{object: c.limits.File, total: c.room()}}
	err := call.converse(false, func(s *session) error { return s.fetch(call, wants{hashes: hashes}, pack) })
	if errors.As(err, new(packTooLarge)) {
		return fmt.Errorf("the files that the stacks read take more than the limit of %s for one commit; "+
			"make them smaller, or split the Source", inUnits(c.limits.Commit))
	}
	c.keep(pack.objects, hashes)
	left := c.missing(hashes)

	large, isLarge := errors.AsType[objectTooLarge](err)
	switch {
	case isLarge && len(hashes) == 1:
		c.put(hashes[0], blob{size: int64(min(large.size, math.MaxInt64))})
		return nil
	case isLarge && len(left) > 0:
		if err := c.fetch(call, left[:len(left)/2]); err != nil {
			return err
		}
		return c.fetch(call, left[len(left)/2:])
	case isLarge, err == nil && len(left) > 0:
		return errCorrupt
	default:
		return err
	}
}
