package model

import (
	"slices"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// Writes returns the writes that clients have made since the last call, oldest
// first. Those that were turned down, and what the swarm did by itself, are left out.
func (s *Swarm) Writes() Writes {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

// Writes is a list of writes, each as the event that it caused.
type Writes []engine.Event

// To keeps the writes to one type of object and, if any names are given, to those alone.
func (w Writes) To(kind engine.ObjectType, names ...string) Writes {
	return slices.DeleteFunc(slices.Clone(w), func(write engine.Event) bool {
		return write.Type != kind || (len(names) > 0 && !slices.Contains(names, write.Name))
	})
}

// Strings gives each write as "update service shop_web".
func (w Writes) Strings() []string {
	var lines []string
	for _, write := range w {
		lines = append(lines, string(write.Action)+" "+string(write.Type)+" "+write.Name)
	}
	return lines
}

// wrote records a client's write, and emits its event.
func (s *Swarm) wrote(kind engine.ObjectType, action engine.EventAction, id, name string) {
	s.writes = append(s.writes, engine.Event{Type: kind, Action: action, ID: id, Name: name})
	s.emit(kind, action, id, name)
}
