package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v6/plumbing"

	"github.com/stackop/stackop/internal/text"
)

const (
	head         = "HEAD"
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	longestRef   = 255
)

// Ref says which commit to read. At most one field is set, and none means the remote's HEAD.
type Ref struct {
	// Semver is a range such as "~1.4". It stands for the highest tag in it that is X.Y.Z or vX.Y.Z. A prerelease
	// counts only if the range names one. Commit is a full hash.
	Branch, Tag, Semver, Commit string
}

// Tip is the commit that a Ref stands for.
type Tip struct {
	// Name is for people: a branch, a tag or a short hash. Hash is the commit's, even for an annotated tag.
	Name, Hash string
}

// Validate checks the ref without connecting.
func (r Ref) Validate() error {
	set := slices.DeleteFunc([]string{r.Branch, r.Tag, r.Semver, r.Commit}, func(s string) bool { return s == "" })
	switch {
	case len(set) > 1:
		return errors.New("set only one of git.branch, git.tag, git.semver and git.commit")
	case r.Branch != "" && !isRefName(r.Branch):
		return errors.New("git.branch is not a name that git allows; use one such as main")
	case r.Tag != "" && !isRefName(r.Tag):
		return errors.New("git.tag is not a name that git allows; use one such as v1.4.2")
	case r.Commit != "" && !fullHash.MatchString(strings.ToLower(r.Commit)):
		return errors.New("git.commit must be a full hash; `git rev-parse` prints it")
	case r.Semver != "":
		if _, err := semver.NewConstraint(r.Semver); err != nil || len(r.Semver) > longestRef {
			return errors.New(`git.semver is not a range of versions; use one such as "~1.4" or ">=1.0.0 <2.0.0"`)
		}
	}
	return nil
}

func isRefName(name string) bool {
	return len(name) <= longestRef && plumbing.NewBranchReferenceName(name).Validate() == nil
}

// Resolve finds the commit that ref stands for. It fetches no object, and for a pinned commit it asks nothing.
func (c Client) Resolve(ctx context.Context, remote Remote, ref Ref) (Tip, error) {
	target, err := remote.parse()
	if err := cmp.Or(err, ref.Validate()); err != nil {
		return Tip{}, err
	}
	if hash := strings.ToLower(ref.Commit); hash != "" {
		return Tip{Name: text.Commit(hash), Hash: hash}, nil
	}
	limits := c.Limits.withDefaults()
	call, end := newCall(ctx, target, limits, limits.Resolve)
	defer end()

	var refs []reference
	err = call.converse(true, func(s *session) (err error) {
		refs, err = s.listRefs(call, ref.prefix())
		return err
	})
	if err != nil {
		return Tip{}, err
	}
	return ref.pick(refs)
}

// prefix is the ref's full name, or for a range the start of every tag's name.
func (r Ref) prefix() string {
	switch {
	case r.Branch != "":
		return branchPrefix + r.Branch
	case r.Tag != "" || r.Semver != "":
		return tagPrefix + r.Tag
	default:
		return head
	}
}

func (r Ref) pick(refs []reference) (Tip, error) {
	if r.Semver != "" {
		return highestInRange(refs, r.Semver)
	}
	name := r.prefix()
	if i := slices.IndexFunc(refs, func(ref reference) bool { return ref.name == name }); i >= 0 {
		return refs[i].tip(cmp.Or(r.Branch, r.Tag, strings.TrimPrefix(refs[i].target, branchPrefix), head)), nil
	}
	switch {
	case r.Branch != "":
		return Tip{}, fmt.Errorf("the repository has no branch %q; push it, or correct git.branch", r.Branch)
	case r.Tag != "":
		return Tip{}, fmt.Errorf("the repository has no tag %q; push it, or correct git.tag", r.Tag)
	default:
		return Tip{}, errors.New("the repository is empty or has no default branch; push a commit, or set git.branch")
	}
}

func (r reference) tip(name string) Tip {
	return Tip{Name: text.Line(name), Hash: cmp.Or(r.peeled, r.hash)}
}

func highestInRange(refs []reference, versions string) (Tip, error) {
	inRange, err := semver.NewConstraint(versions)
	if err != nil {
		return Tip{}, err
	}
	var best Tip
	var highest *semver.Version
	for _, ref := range refs {
		name, isTag := strings.CutPrefix(ref.name, tagPrefix)
		version, err := semver.StrictNewVersion(strings.TrimPrefix(name, "v"))
		if !isTag || err != nil || !inRange.Check(version) {
			continue
		}
		// The name decides between 1.0.0 and v1.0.0, so that the order of the server's list does not.
		if highest == nil || cmp.Or(version.Compare(highest), strings.Compare(name, best.Name)) > 0 {
			best, highest = ref.tip(name), version
		}
	}
	if highest == nil {
		return Tip{}, fmt.Errorf("the repository has no tag X.Y.Z or vX.Y.Z in the range %q; "+
			"push one, or correct git.semver", versions)
	}
	return best, nil
}
