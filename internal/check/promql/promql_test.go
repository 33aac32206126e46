package promql

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWithin(t *testing.T) {
	// In want, <S> stands for the instant selector S held to the last 20 seconds.
	fresh := regexp.MustCompile(`<(\S[^>]*)>`)
	for _, test := range []struct {
		query, want string
		shortened   bool
	}{
		{`sum(rate(errors{job="web"}[1m]))`, `sum(rate(errors{job="web"}[20000ms]))`, true},
		{`rate(errors[10s]) / rate(all [ 1h30m ])`, `rate(errors[10s]) / rate(all [20000ms])`, true},
		{`rate(errors[60])`, `rate(errors[20000ms])`, true},
		{`errors`, `<errors>`, false},
		{`job:errors:rate5m{a="}", b=~'[1m]'} * 1e3`, `<job:errors:rate5m{a="}", b=~'[1m]'}> * 1e3`, false},
		{`{__name__="up"} == bool Inf`, `<{__name__="up"}> == bool Inf`, false},
		{`sum by (job, up) (a) / ON(job) group_left(x) max(b) without (c)`, `sum by (job, up) (<a>) / ON(job) group_left(x) max(<b>) without (c)`, false},
		{`a or vector(0) unless b`, `<a> or vector(0) unless <b>`, false},
		{`label_replace(a, "b", "c[1m]", "d", "e")`, `label_replace(<a>, "b", "c[1m]", "d", "e")`, false},
		{"a # b[1m]\n+ c", "<a> # b[1m]\n+ <c>", false},
		{`time() - timestamp(a)`, `time() - timestamp(a)`, false},
		{`a - a offset 1d + rate(a[1m] @ end())`, `<a> - a offset 1d + rate(a[1m] @ end())`, false},
		{`max_over_time(rate(a[1m])[5m:1s])`, `max_over_time(rate(a[10000ms])[10000ms:1s])`, true},
		{`min_over_time(a[5m:])`, `min_over_time((a and timestamp(a) > time() - 10)[10000ms:])`, true},
	} {
		want := fresh.ReplaceAllString(test.want, "($1 and timestamp($1) > time() - 20)")
		if got, shortened := Within(test.query, 20*time.Second); got != want || shortened != test.shortened {
			t.Errorf("%s\n got %s, %t\nwant %s, %t", test.query, got, shortened, want, test.shortened)
		}
	}
}

func TestAQueryIsLeftAsItIsOnceTheCheckIsOlderThanAllItReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SampledFrom([]string{"a", "sum", " by ", "(", ")", "{", "}", `"`, "'", "`", `\`, "[", "]", "[1m]", ":", "#", "\n", "é", "\xff", "1.5"})
		query := strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), "")
		if got, shortened := Within(query, 1000*time.Hour); got != query || shortened {
			t.Fatalf("%q became %q", query, got)
		}
	})
}
