package view

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/internal/report"
)

func TestFollowedImages(t *testing.T) {
	old, next := "@sha256:"+strings.Repeat("a", 64), "@sha256:"+strings.Repeat("b", 64)
	got := printed(func(p *Printer) {
		p.FollowedImages(nil)
		p.FollowedImages([]report.FollowedImage{
			{Services: []string{"api", "web"}, Semver: "~1.4", Image: "app:1.4.1" + old},
			{Services: []string{"proxy"}, Image: "proxy:2" + old, Candidate: "proxy:2" + next, Waiting: "is being rolled out"},
			{Services: []string{"db"}, Semver: "^16", Image: "db:16.1" + old, Error: "cannot list the tags"},
		})
	})
	want := `
SERVICES   FOLLOW    IMAGE
api, web   ~1.4      app:1.4.1
proxy      digests   proxy:2@sha256:aaaaaaaaaaaa
db         ^16       db:16.1
proxy: proxy:2@sha256:bbbbbbbbbbbb is being rolled out
db: cannot list the tags
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
