package server

import (
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
)

func TestCheckPlatforms(t *testing.T) {
	cfg := &config.Config{
		Slack:    config.Slack{BotToken: config.NewSecret(fakeslack.BotToken), AppToken: config.NewSecret("xapp-old"), APIURL: fakeslack.Start(t).URL()},
		Telegram: config.Telegram{Token: config.NewSecret(faketelegram.Token), APIURL: faketelegram.Start(t).URL()},
	}
	checks := CheckPlatforms(t.Context(), cfg)
	if len(checks) != 2 || checks[0].Err == nil || !strings.Contains(checks[0].Err.Error(), "app_token") ||
		!reflect.DeepEqual(checks[1], PlatformCheck{Platform: "telegram", Bot: "@" + faketelegram.Username}) {
		t.Errorf("got %+v", checks)
	}
}
