package source

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestHintsAreMergedAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, stored := time.Now(), make(chan string, 1000)
		h := &hints{pending: map[string]bool{}, last: map[string]time.Time{}, store: func(name string) {
			stored <- name + " " + time.Since(began).String()
		}}
		for range 150 {
			h.add("infra")
			time.Sleep(10 * time.Millisecond)
		}
		h.add("other")
		time.Sleep(time.Minute)
		synctest.Wait()
		close(stored)

		var got []string
		for line := range stored {
			got = append(got, line)
		}
		if want := []string{"infra 0s", "infra 1s", "other 1.5s", "infra 2s"}; !slices.Equal(got, want) {
			t.Errorf("stored %q, want %q", got, want)
		}
	})
}
