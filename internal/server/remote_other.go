//go:build !linux

package server

func hideEnvironment() {}
