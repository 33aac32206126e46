//go:build !linux

package lab

import "errors"

func inNamespace(string, func() error) error {
	return errors.ErrUnsupported
}
