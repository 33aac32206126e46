package compose

import (
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// following has the image on line 3, and the settings on line 4.
func following(image, settings string) string {
	return strings.Replace(web("x-stackop: {"+settings+"}"), "app:1", image, 1)
}

func TestFollowHasDefaultsAndIsAlwaysPinned(t *testing.T) {
	service := mustConvert(t, following("app", "follow: {}, images: Refresh")).Service("web")
	if f := service.Follow; f.Semver != "" || f.Interval.Duration != 5*time.Minute || f.MinAge.Duration != 0 || service.Images != v1alpha1.ImagesPinned {
		t.Errorf("got %+v, and %s", f, service.Images)
	}
	if f := mustConvert(t, following("app:1.10.0", "follow: {semver: 1.10}")).Service("web").Follow; f.Semver != "1.10" {
		t.Errorf("got %+v", f)
	}
	wantWords(t, strings.Join(mustConvert(t, following("app", "follow: ")).Warnings, "\n"), "line 4", "nothing is followed")
}

func TestFollowThatCannotWork(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for file, words := range map[string][]string{
		following("app:1.4.0", "follow: {semver: newest}"):                 {"line 4", "follow.semver", "is not a range"},
		following("app", "follow: {semver: ^1}"):                           {"line 3", "the tag latest is not a version"},
		following("app:2.0.0", "follow: {semver: ^1}"):                     {"line 4", "leaves out the image's own tag, 2.0.0"},
		following("app:1@"+digest, "follow: {}"):                           {"line 3", "given by digest"},
		following(digest, "follow: {}"):                                    {"line 3", "given by digest"},
		following("app", "follow: {}, images: Unresolved"):                 {"line 4", "images is Unresolved"},
		following("app", "follow: {}") + "x-stackop: {images: Unresolved}": {"line 4", "images is Unresolved"},
		following("app", "follow: {}, ignore: [image]"):                    {"line 4", "ignore leaves to another tool"},
		following("app", "follow: {interval: 500ms}"):                      {"line 4", "follow.interval", "use 1s to"},
		following("app", "follow: {minAge: -1h}"):                          {"line 4", "follow.minAge", "out of range"},
		following("app", "follow: {minage: 1h}"):                           {"line 4", "did you mean minAge"},
	} {
		if _, err := convertText(file, ""); err == nil {
			t.Errorf("no error for %s", file)
		} else {
			wantWords(t, err.Error(), words...)
		}
	}
}
