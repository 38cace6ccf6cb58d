package send_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/enginetest"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A sender dies at each save in turn, just before it and just after, and a
// successor goes on from what was stored.
func TestTextIsShownOnceWhereverItsSenderDies(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	errDied := errors.New("died")
	versions := []string{"one", "one two", "one two\n\n" + strings.Repeat("x", 995)}
	for _, postsOnce := range []bool{true, false} {
		for deathAt, died := 0, true; died; deathAt++ {
			p := enginetest.New()
			p.Facts.PostsOnce = postsOnce
			_, sender, _ := enginetest.Open(t, r.Client, p)
			stored := []byte("{}")
			moment := 0
			dies := func() bool {
				moment++
				return moment == deathAt+1
			}
			show := func(versions []string) error {
				var m send.Message
				harness.Must(t, json.Unmarshal(stored, &m))
				w := sender.NewWriter(func(context.Context) error {
					if dies() {
						return errDied
					}
					stored = plain.JSON(m)
					if dies() {
						return errDied
					}
					return nil
				})
				for _, text := range versions {
					if err := w.Show(t.Context(), &m, send.Text{Markdown: text}); err != nil {
						return err
					}
				}
				return w.Save(t.Context())
			}
			died = show(versions) != nil
			dies = func() bool { return false }
			harness.Must(t, show(versions[2:]))

			var got []string
			for _, post := range p.Posts("") {
				if postsOnce || post.Text != "…" {
					got = append(got, post.Text)
				}
			}
			if want := strings.Split(versions[2], "\n\n"); !slices.Equal(got, want) {
				t.Errorf("PostsOnce %v, death at moment %d: the place shows %.20q", postsOnce, deathAt, got)
			}
		}
	}
}

func TestNoEditIsMadeWhileItsSaveKeepsFailing(t *testing.T) {
	t.Parallel()
	p := enginetest.New()
	_, sender, _ := enginetest.Open(t, rig.New(t).Client, p)
	var refusal error
	w := sender.NewWriter(func(context.Context) error { return refusal })
	var m send.Message
	harness.Must(t, w.Show(t.Context(), &m, send.Text{Markdown: "one"}))
	refusal = errors.New("full")
	for range 2 {
		if err := w.Show(t.Context(), &m, send.Text{Markdown: "two"}); !errors.Is(err, refusal) {
			t.Fatalf("the edit returned %v, and the place shows %+v", err, p.Posts(""))
		}
	}
}

func TestOneCopysRateLimitHoldsTheOthers(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	_, first, _ := enginetest.Open(t, r.Client, enginetest.New())
	_, second, _ := enginetest.Open(t, r.Client, enginetest.New())
	post := func(s *send.Sender, chatID string, result error) error {
		w := s.NewWriter(func(context.Context) error { return nil })
		w.Place.Chat = chatID
		return w.Once(t.Context(), send.KindPost, &send.Attempt{}, func(context.Context, chat.Once) error { return result })
	}
	_ = post(first, "a", &chat.RateLimitError{RetryAfter: time.Hour})
	if err := post(second, "a", nil); !send.Limited(err) {
		t.Errorf("a call to the limited chat returned %v", err)
	}
	harness.Must(t, post(second, "b", nil))
	_ = post(first, "b", &chat.RateLimitError{RetryAfter: time.Hour, Global: true})
	if err := post(second, "c", nil); !send.Limited(err) {
		t.Errorf("a call under a global limit returned %v", err)
	}
}
