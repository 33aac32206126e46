package git

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/go-git/go-git/v6/plumbing"

	"github.com/stackop/stackop/internal/text"
)

// Fetch reads a commit, its directories and its symbolic links. Files wait for Tree.Load, unless the server has no
// filters and so sends them all. previous may be nil. Otherwise what it has loaded, and the commit still has, is
// shared with the new Tree.
func (c Client) Fetch(ctx context.Context, remote Remote, tip Tip, previous Tree) (Commit, Tree, error) {
	target, err := remote.parse()
	if err != nil {
		return Commit{}, nil, err
	}
	if !fullHash.MatchString(tip.Hash) {
		return Commit{}, nil, errors.New("the commit to fetch must be given by its full hash")
	}
	limits := c.Limits.withDefaults()
	call, end := newCall(ctx, target, limits, limits.Fetch)
	defer end()

	earlier := &contents{}
	if previous, ok := previous.(*tree); ok && previous != nil {
		earlier = previous.contents
	}
	pack, err := call.fetchCommit(tip.Hash, earlier)
	if err != nil {
		return Commit{}, nil, err
	}
	commit, top, err := decodeCommit(tip.Hash, pack.objects[tip.Hash], pack.format)
	if err != nil {
		return Commit{}, nil, err
	}
	index, err := newIndex(pack, top, limits)
	if err != nil {
		return Commit{}, nil, err
	}

	contents := newContents(target, limits, index.size)
	contents.keep(pack.objects, index.files)
	contents.inherit(earlier, index.files)
	if err := contents.load(call, index.links); err != nil {
		return Commit{}, nil, err
	}
	return commit, &tree{top: index.top, contents: contents}, nil
}

func (c *call) fetchCommit(hash string, earlier *contents) (*pack, error) {
	// A file over Limits.File is let in here. If the server has no filters, a smaller file may be a delta against it,
	// and may not be allowed as a want of its own. It is dropped with the pack.
	pack := &pack{limits: packLimits{object: c.limits.Commit, total: c.limits.Commit}, known: earlier.data}
	var offer *advertisement
	err := c.converse(false, func(s *session) error {
		if err := s.greet(c); err != nil {
			return err
		}
		offer = s.offer
		return s.fetch(c, wants{hashes: []string{hash}, commit: true}, pack)
	})
	switch {
	case errors.Is(err, errNotOurs):
		return nil, fmt.Errorf("the server does not send commit %s, which it lacks or which is not the tip of a "+
			"branch or tag; check git.commit, or set uploadpack.allowReachableSHA1InWant there", text.Commit(hash))
	case isTooLarge(err):
		err = explainTooLarge(pack, offer)
		// The pack is garbage now. Left to the collector's own pace, it would still be there during the next attempt.
		runtime.GC()
		return nil, err
	case err != nil:
		return nil, err
	case pack.objects[hash].kind != plumbing.CommitObject:
		return nil, fmt.Errorf("%s is not a commit; point git.commit or the tag at one", text.Commit(hash))
	}
	return pack, nil
}

func explainTooLarge(pack *pack, offer *advertisement) error {
	size := fmt.Sprintf("the commit's %s take more than the limit of %s",
		text.Count(int(pack.count), "object"), inUnits(pack.limits.total))
	switch {
	case offer.filters():
		return fmt.Errorf("%s, even without the files' content; move the stacks to a smaller repository", size)
	case offer.v2:
		return fmt.Errorf("%s, because the server sends every file; set uploadpack.allowFilter to true there", size)
	default:
		return fmt.Errorf("%s, because the server sends every file; "+
			"set uploadpack.allowFilter and uploadpack.allowAnySHA1InWant to true there", size)
	}
}
