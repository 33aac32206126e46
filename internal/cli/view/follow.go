package view

import (
	"cmp"

	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/tags"
	"github.com/stackop/stackop/internal/text"
)

// FollowedImages prints an empty line, a table of the images, and then what holds any up. For none it prints nothing.
func (p *Printer) FollowedImages(images []report.FollowedImage) {
	if len(images) == 0 {
		return
	}
	rows := [][]string{{"SERVICES", "FOLLOW", "IMAGE"}}
	for _, image := range images {
		rows = append(rows, []string{
			clean(text.List(image.Services)), clean(cmp.Or(image.Semver, "digests")),
			clean(shortImage(image, image.Image)),
		})
	}
	p.line()
	p.table(rows)
	for _, image := range images {
		switch services := text.List(image.Services); {
		case image.Error != "":
			p.line(p.paint(bad, services+": "+image.Error))
		case image.Candidate != "":
			p.Say(services + ": " + shortImage(image, image.Candidate) + " " + image.Waiting)
		}
	}
}

// shortImage has the start of a reference's digest where only that tells two images apart, and otherwise none.
func shortImage(followed report.FollowedImage, reference string) string {
	const shown = len("sha256:") + 12
	image := tags.Split(reference)
	if followed.Semver != "" {
		return image.Name()
	}
	image.Digest = image.Digest[:min(len(image.Digest), shown)]
	return image.String()
}
