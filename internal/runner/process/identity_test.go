package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAProgramIsKnownByItsBuildAndNotItsTime(t *testing.T) {
	program, err := os.ReadFile(self())
	if err != nil {
		t.Fatal(err)
	}
	reinstalled := filepath.Join(t.TempDir(), "belay")
	if err := os.WriteFile(reinstalled, program, 0o600); err != nil {
		t.Fatal(err)
	}
	if programStamp(reinstalled) != programStamp(self()) {
		t.Error("the same build, installed again, has another stamp")
	}
	other, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	if programStamp(other) == programStamp(self()) {
		t.Error("another program has the same stamp")
	}
}
