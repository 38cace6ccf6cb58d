package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRoutesAndSchedulesAreChecked(t *testing.T) {
	for text, want := range map[string]string{
		"routes.a = { scheme = 'bearer', secret = 's', filters = { field = 'x' } }": "routes.a.filters has no test",
		"schedules.a = { cron = 'daily', prompt = 'x' }":                            "schedules.a.cron",
	} {
		path := filepath.Join(t.TempDir(), "belay.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var first Finding
		for first = range Run(t.Context(), Options{Config: path}) {
			break
		}
		if first.Check != "configuration" || first.OK || !strings.Contains(first.Detail, want) {
			t.Errorf("%s: got %+v", text, first)
		}
	}
}
