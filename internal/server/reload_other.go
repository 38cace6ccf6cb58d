//go:build !unix

package server

import (
	"errors"
	"net"
)

func duplicate(*net.TCPListener) (int, error) { return 0, errors.ErrUnsupported }

func (s *successor) exec() error { return errors.ErrUnsupported }
