//go:build !linux

package testbed

import (
	"os"
	"testing"
)

// Hosts need Linux. Nothing sets this variable elsewhere, so no network is made, and the rest is never called.
const enclosedVariable = "BELAY_TEST_ENCLOSED"

type namespaces struct{ net *os.File }

func currentNamespaces(testing.TB) namespaces                  { panic("hosts need Linux") }
func newNamespaces(testing.TB, namespaces, string) namespaces  { panic("hosts need Linux") }
func (namespaces) enter(testing.TB, namespaces) (leave func()) { panic("hosts need Linux") }
func (*Cluster) mountDisk(int)                                 { panic("hosts need Linux") }
