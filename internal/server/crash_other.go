//go:build !unix

package server

import "errors"

func forbidCore() error { return errors.ErrUnsupported }
