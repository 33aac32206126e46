package git

import (
	"context"
	"errors"
	"io"
	"time"
)

// call is one Resolve, Fetch or Load. Its context ends when it takes too long, or when the server stalls.
type call struct {
	ctx    context.Context
	target *target
	limits Limits
	// stall runs only while the call waits for the server.
	stall *time.Timer
}

// newCall also returns a function that must be called at the end.
func newCall(ctx context.Context, target *target, limits Limits, timeout time.Duration) (*call, func()) {
	const fix = "check the server and the network to it"
	ctx, cancelTimeout := context.WithTimeoutCause(ctx, timeout,
		faultf("%s did not finish its answer within the limit of %gs; %s", target.server(), timeout.Seconds(), fix))
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(timeout, func() {
		cancel(faultf("%s sent nothing for %gs; %s", target.server(), limits.Stall.Seconds(), fix))
	})
	stall.Stop()
	return &call{ctx: ctx, target: target, limits: limits, stall: stall}, func() {
		stall.Stop()
		cancel(nil)
		cancelTimeout()
	}
}

// progress notes that the server has done something.
func (c *call) progress() { c.stall.Reset(c.limits.Stall) }

// watch counts what is read from reader as progress.
func (c *call) watch(reader io.Reader) io.Reader { return watchedReader{reader, c} }

type watchedReader struct {
	reader io.Reader
	call   *call
}

func (r watchedReader) Read(data []byte) (int, error) {
	n, err := r.reader.Read(data)
	if n > 0 {
		r.call.progress()
	}
	return n, err
}

// converse runs talk on an idle session if there is one. That may have been closed, or its server may have changed
// since it advertised, so after a failure talk runs again on a new session. The error is then the same either way.
func (c *call) converse(poll bool, talk func(*session) error) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if kept := idle.take(c.target.key); kept != nil && poll && !kept.canPoll() {
		go kept.close()
	} else if kept != nil {
		err := c.run(kept, talk)
		if err == nil || isTooLarge(err) || c.ctx.Err() != nil {
			return err
		}
	}
	if c.target.Scheme == "ssh" {
		return c.run(&session{connection: newSSHConnection(), expires: time.Now().Add(sshSessionLife)}, talk)
	}
	return c.run(&session{connection: newHTTPConnection(c.target), expires: time.Now().Add(httpSessionLife)}, talk)
}

func (c *call) run(s *session, talk func(*session) error) error {
	c.progress()
	defer c.stall.Stop()
	stop := context.AfterFunc(c.ctx, s.abort)
	err := talk(s)
	if stop() && err == nil {
		idle.put(c.target.key, s)
		return nil
	}
	s.abort()
	if err == nil || isTooLarge(err) {
		return err
	}
	return c.explain(err)
}

func isTooLarge(err error) bool {
	return errors.As(err, new(objectTooLarge)) || errors.As(err, new(packTooLarge))
}
