package blackbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

// TestChatFirstReply follows each platform's page in the manual.
func TestChatFirstReply(t *testing.T) {
	t.Parallel()
	slack, telegram, discord := fakeslack.Start(t), faketelegram.Start(t), fakediscord.Start(t)
	b := harness.Up(t, fmt.Sprintf("%[2]s%[1]s%[3]s%[1]s%[4]s%[1]s", "agent = 'shell'\n", slack.Config(), telegram.Config(), discord.Config()))
	harness.Eventually(t, "the connections", func() bool { return slack.Connections()+discord.Connections() == 2 })
	for name, s := range map[string]chattest.Service{"slack": slack, "telegram": telegram, "discord": discord} {
		ada := s.NewAccount("ada")
		place := s.DirectWith(ada)
		see := func(what string, matches func(chattest.Shown) bool) (found chattest.Shown) {
			harness.Eventually(t, what+" on "+name, func() bool {
				shown := s.Shown(place)
				i := slices.IndexFunc(shown, matches)
				if i >= 0 {
					found = shown[i]
				}
				return i >= 0
			})
			return found
		}
		s.Say(ada, place, chattest.Said{Text: "!pair " + b.Run("pair").Stdout})
		see("the pairing", func(m chattest.Shown) bool { return strings.Contains(m.Text, "admin") })
		s.Say(ada, place, chattest.Said{Text: "echo $((6*7))"})
		card := see("the card", func(m chattest.Shown) bool { return len(m.Buttons) > 0 })
		if card.Buttons[0].Label != "Allow" {
			t.Fatalf("%s: the buttons are %v", name, card.Buttons)
		}
		s.Press(ada, place, card.ID, card.Buttons[0].Data)
		see("the reply", func(m chattest.Shown) bool { return slices.Contains(strings.Fields(m.Text), "42") })
		if v := s.Violations(); len(v) > 0 {
			t.Errorf("%s: %q", name, v)
		}
	}
}
