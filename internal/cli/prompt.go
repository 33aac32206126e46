package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/stackop/stackop/internal/stackfile/compose"
)

// confirm asks on standard error. The end of the input, and an interrupt, are a no.
func (s *session) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(s.stderr, question+" [y/N] ")
	answered := make(chan string, 1)
	go func() { answered <- readLine(s.stdin) }()
	select {
	case answer := <-answered:
		if _, onTerminal := s.terminal(); !onTerminal {
			fmt.Fprintln(s.stderr)
		}
		return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	case <-ctx.Done():
		fmt.Fprintln(s.stderr)
		return false
	}
}

// readLine reads no further than the line's end, which leaves the next answer for the next question.
func readLine(r io.Reader) string {
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := io.ReadFull(r, next); err != nil || next[0] == '\n' {
			return strings.TrimSpace(string(line))
		}
	}
}

// readValue reads a secret: all of standard input, or one unseen line from a terminal.
func (s *session) readValue() (value []byte, err error) {
	if fd, onTerminal := s.terminal(); onTerminal {
		fmt.Fprint(s.stderr, "Value (not shown): ")
		value, err = term.ReadPassword(fd)
		fmt.Fprintln(s.stderr)
	} else {
		value, err = io.ReadAll(io.LimitReader(s.stdin, compose.MaxSecretBytes+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read standard input: %w", err)
	case len(value) == 0:
		return nil, errors.New("standard input is empty; pipe the value in")
	case len(value) > compose.MaxSecretBytes:
		return nil, fmt.Errorf("standard input has more than the %d bytes that a secret holds", compose.MaxSecretBytes)
	}
	return value, nil
}

// canAsk reports whether a person would both see a question and be able to answer it.
func (s *session) canAsk() bool {
	_, reads := s.terminal()
	isTerminal := func(w io.Writer) bool {
		file, isFile := w.(*os.File)
		return isFile && term.IsTerminal(int(file.Fd()))
	}
	return reads && isTerminal(s.stderr)
}

func (s *session) terminal() (fd int, is bool) {
	file, isFile := s.stdin.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
