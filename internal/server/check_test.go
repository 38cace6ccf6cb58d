package server

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/config"
)

// A reload has stopped the old program by the time the new one starts its edges.
func TestCheckRefusesWhatWouldStopAnEdgeFromStarting(t *testing.T) {
	const route = "[routes.r]\nscheme = 'standard'\n"
	const schedule = "[schedules.s]\ncron = '@daily'\nprompt = 'hello'\n"
	for text, want := range map[string]string{
		route + "secret = 'file:absent'":                                                        "routes.r",
		route + "secrets = ['old', 'file:absent']":                                              "routes.r",
		route + "secret = 'whsec_!'":                                                            "routes.r",
		route + "secret = 's'\ngithub = { token = 'file:absent' }":                              "routes.r",
		route + "secret = 's'\ncallback = { url = 'http://localhost', secret = 'file:absent' }": "routes.r",
		schedule + "callback = { url = 'http://localhost', secret = 'file:absent' }":            "schedules.s",
		"[web]\npush_allow = ['ftp://example.com']":                                             "web.push_allow",
		"[telegram]\ntoken = 'file:absent'":                                                     "absent",
	} {
		path := filepath.Join(t.TempDir(), "belay.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		err = Up{Config: cfg}.Check()
		if _, wrong := errors.AsType[*config.Error](err); !wrong || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, and not an error about %s", text, err, want)
		}
	}
}
