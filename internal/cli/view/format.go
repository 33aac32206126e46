package view

import (
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/stackop/stackop/internal/text"
)

// numberOrDash prints a revision, where zero means none.
func numberOrDash(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "-"
	}
	return strings.ToLower(units.HumanDuration(max(now.Sub(then), 0))) + " ago"
}

func date(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return text.Time(t)
}

// Nearly every line is put together with these two.
var join, when = text.Join, text.When
