package lab

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNamespace runs open on a thread in a network namespace. A socket stays in the namespace that it was opened in.
func inNamespace(path string, open func() error) error {
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- enterNamespace(namespace, open)
	}()
	return <-done
}

// enterNamespace unlocks the thread only once it is back in its original namespace; otherwise it ends with its
// goroutine. It must go back, because `swarmlab down` kills a process whose main thread is in the lab.
func enterNamespace(namespace *os.File, open func() error) error {
	original, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	opened := open()
	if err := unix.Setns(int(original.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	runtime.UnlockOSThread()
	return opened
}
