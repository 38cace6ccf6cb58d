package localcluster

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Packages are tested side by side, and a killed node must find its port free
// when it starts again. Left to chance, two draws of 600 would share about 18.
func TestProcessesGetDifferentAddresses(t *testing.T) {
	const draws, asChild = 600, "BELAY_TEST_DRAW"
	var own []string
	for range draws {
		addr, err := FreeAddress()
		if err != nil {
			t.Fatal(err)
		}
		own = append(own, addr)
	}
	if os.Getenv(asChild) != "" {
		fmt.Println(strings.Join(own, " "))
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), asChild+"=1")
	out, err := child.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	all := slices.Sorted(slices.Values(append(own, strings.Fields(line)...)))
	if distinct := len(slices.Compact(all)); distinct != 2*draws {
		t.Errorf("two processes drew %d addresses each, and %d were distinct", draws, distinct)
	}
}
