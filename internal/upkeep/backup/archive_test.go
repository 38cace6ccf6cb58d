package backup

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// sample returns an archive's text without its end, and what it holds.
func sample() (string, []streams.Item) {
	const session = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
	commit := events.Commit{Session: session, Events: []events.Event{events.NewEvent(1, 1, time.Unix(1e9, 0).UTC(), events.Notice{Text: "é"})}}
	items := []streams.Item{
		{Subject: "belay.in.default." + session, Data: []byte("{}")},
		{Subject: "belay.log." + streams.Shard(session) + "." + session, Data: commit.Encode()},
		{Subject: "belay.kv.users.kim", Data: []byte{0, 0xff}},
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	_ = enc.Encode(Contents{Version: archiveVersion})
	for _, item := range items {
		_ = enc.Encode(item)
	}
	return text.String(), items
}

func sealed(text string) string {
	return fmt.Sprintf(`%s{"end":{"messages":%d,"sha256":"%x"}}`+"\n", text, strings.Count(text, "\n")-1, sha256.Sum256([]byte(text)))
}

func zipped(text string) []byte {
	var b bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&b, gzip.NoCompression)
	_, _ = zip.Write([]byte(text))
	zip.Close()
	return b.Bytes()
}

// contents reads an archive, and fails the test if it is refused without a cause.
func contents(t *testing.T, archive []byte) (items []streams.Item, err error) {
	c, err := read(bytes.NewReader(archive), func(int) {}, func(item streams.Item) error {
		items = append(items, item)
		return streams.CheckItem(item)
	})
	named := errors.Is(err, events.ErrCorrupt) || errors.Is(err, events.ErrInvalid) || errors.Is(err, events.ErrNewerFormat)
	if err != nil && !named || err == nil && c.Messages != len(items) {
		t.Fatalf("counted %d messages of %d: %v", c.Messages, len(items), err)
	}
	return items, err
}

func TestDamageAnywhereIsRefusedOrHarmless(t *testing.T) {
	text, want := sample()
	archive := zipped(sealed(text))
	if got, err := contents(t, archive); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("read %q: %v", got, err)
	}
	for i := range archive {
		if _, err := contents(t, archive[:i]); err == nil {
			t.Errorf("an archive cut at byte %d passed", i)
		}
		changed := bytes.Clone(archive)
		changed[i] ^= 1
		if got, err := contents(t, changed); err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("a change of byte %d passed", i)
		}
	}
}

func TestAnUnpackedArchiveIsNamed(t *testing.T) {
	text, _ := sample()
	if _, err := contents(t, []byte(sealed(text))); err == nil || !strings.Contains(err.Error(), "gzip it again") {
		t.Errorf("got %v", err)
	}
}

var ours = regexp.MustCompile(`^belay\.(in|log|blob|kv|cat)(\.[\w-]+)+$`)

// FuzzArchive checks that only the original passes under the original's end, and
// that even with a fresh end no message leaves Belay's subjects.
func FuzzArchive(f *testing.F) {
	text, want := sample()
	end := strings.TrimPrefix(sealed(text), text)
	f.Add(text)
	for _, edit := range [][2]string{{"\n", "\r\n"}, {`_backup":1`, `_backup":2`}, {"belay.kv.users.kim", "$JS.API.INFO"}, {".kim", ".>"}, {"belay.log.8e", "belay.log.00"}} {
		f.Add(strings.ReplaceAll(text, edit[0], edit[1]))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := contents(t, zipped(text+end)); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("passed with %q", got)
		}
		got, err := contents(t, zipped(sealed(text)))
		for _, item := range got {
			if err == nil && !ours.MatchString(item.Subject) {
				t.Fatalf("passed with the subject %q", item.Subject)
			}
		}
	})
}
