package sim

// This file has the rule that a pass which learns nothing writes nothing.

import (
	"reflect"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

const (
	// checkpoint is how often the Status may be written only to keep its stopwatch.
	checkpoint = 30 * time.Second
	// mostIdleWrites allows for passes that stored the Status ahead of a write, and were then cut short by a fault.
	mostIdleWrites = 2
)

// checkNews is for a Status that replaces j.status. It must say something new, or be followed by another write.
func (j *judge) checkNews(w *write, status *v1alpha1.StackStatus) {
	keepsTime := j.status == nil || j.status.Clock.Keeper != status.Clock.Keeper ||
		j.now-j.lastStatusWrite > atLeast(checkpoint)
	if keepsTime || !reflect.DeepEqual(withoutTimes(j.status), withoutTimes(status)) {
		j.idleWrites = 0
		return
	}
	j.idleWrites++
	j.require(IdleWrite, j.idleWrites <= mostIdleWrites, noExcuse,
		"%s for the %d. time with nothing new but the time, and no other write", w, j.idleWrites)
}

// withoutTimes returns a copy that shows which timers run, and not what they read.
func withoutTimes(status *v1alpha1.StackStatus) *v1alpha1.StackStatus {
	status = status.DeepCopy()
	status.Clock = v1alpha1.Clock{}
	blankInstants(reflect.ValueOf(status))
	return status
}

func blankInstants(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		blankInstants(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				blankInstants(v.Field(i))
			}
		}
	case reflect.Map, reflect.Slice:
		for _, item := range v.Seq2() {
			blankInstants(item)
		}
	case reflect.Int64:
		if v.Type() == reflect.TypeFor[v1alpha1.Instant]() {
			v.SetInt(min(v.Int(), 1))
		}
	default:
	}
}
