package verify

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/export"
)

// resaved returns text as other systems' editors and shells would save it.
func resaved(text string) []string {
	windows, wide := "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")+"\r\n", []byte{}
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return []string{windows, string(wide), strings.ReplaceAll(text, "\n", "\r")}
}

// exported returns an export, its commits and blob, and a checkpoint of it.
func exported() (text string, commits [][]byte, blob []byte, _ *Checkpoint) {
	blob = []byte("an image")
	var lines bytes.Buffer
	enc := json.NewEncoder(&lines)
	_ = enc.Encode(export.Line{Start: &export.Start{Version: 1, Session: "s"}})
	var head mark
	for _, bodies := range [][]events.Body{
		{events.SessionCreated{}, events.SessionClaimed{Holder: "h"}},
		{events.Notice{Text: "é"}, events.ImageShown{Image: events.Attachment{Blob: events.BlobOf(blob)}}},
	} {
		c := events.Commit{Session: "s", Holder: "h", Prev: head.hash}
		for _, body := range bodies {
			head.seq++
			c.Events = append(c.Events, events.NewEvent(head.seq, 1, time.Unix(1e9, 0).UTC(), body))
		}
		commits = append(commits, c.Encode())
		fmt.Fprintf(&lines, "%s\n", c.Encode())
		head.hash = c.Hash
	}
	_ = enc.Encode(export.Line{Blob: &export.Blob{SHA256: events.Digest(blob), Data: blob}})
	_ = enc.Encode(export.Line{End: &export.End{Seq: head.seq, Head: head.hash}})
	return lines.String(), commits, blob, &Checkpoint{heads: map[string]mark{"s": head}}
}

// FuzzExport checks that an export passes its checkpoint only with every signed
// commit and blob in it, and that saving it another way changes no verdict.
func FuzzExport(f *testing.F) {
	text, commits, blob, checkpoint := exported()
	if report, err := File(strings.NewReader(text), checkpoint); err != nil || len(report.Faults) != 0 || report.Events != 4 {
		f.Fatalf("%+v, %v", report, err)
	}
	f.Add(text)
	for line := range strings.Lines(text) {
		f.Add(strings.Replace(text, line, "", 1))
		f.Add(strings.Replace(text, line, line+line, 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		report, err := File(strings.NewReader(text), checkpoint)
		if err != nil && !errors.Is(err, events.ErrInvalid) && !errors.Is(err, events.ErrNewerFormat) {
			t.Fatalf("refused with %v", err)
		}
		if err == nil && len(report.Faults) == 0 {
			missing := map[string]bool{string(commits[0]): true, string(commits[1]): true, string(blob): true}
			for line, err := range export.Lines(strings.NewReader(text)) {
				if err != nil {
					t.Fatalf("passed, though it cannot be read: %v", err)
				}
				if delete(missing, string(line.Commit)); line.Blob != nil {
					delete(missing, string(line.Blob.Data))
				}
			}
			if len(missing) > 0 {
				t.Fatalf("passed without %v", missing)
			}
		}
		if !utf8.ValidString(text) || strings.HasPrefix(text, "\uFEFF") {
			return
		}
		for _, saved := range resaved(text) {
			again, bad := File(strings.NewReader(saved), checkpoint)
			if (bad == nil) != (err == nil) || again.Events != report.Events || len(again.Faults) != len(report.Faults) {
				t.Fatalf("got %+v, %v; saved as %q, %+v, %v", report, err, saved, again, bad)
			}
		}
	})
}

// FuzzCheckpoint checks that whatever opens says exactly what was signed.
func FuzzCheckpoint(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := key.Public().(ed25519.PublicKey)
	text := checkpointHeading + "\ntaken 2030-01-02T03:04:05Z\na 7 0f\nb 9 1e\n"
	text += fmt.Sprintf("signature %x\n", ed25519.Sign(key, []byte(text)))
	want := &Checkpoint{Taken: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), heads: map[string]mark{"a": {7, "0f"}, "b": {9, "1e"}}}
	for _, saved := range append(resaved(text), text, strings.ReplaceAll(text, "\n", " \r")) {
		if _, err := OpenCheckpoint([]byte(saved), public); err != nil {
			f.Errorf("%q: %v", saved, err)
		}
		f.Add([]byte(saved))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := OpenCheckpoint(data, public); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q opens as %+v", data, got)
		}
	})
}

func TestAKeyIsReadHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint.key")
	want, err := LoadKey(path, true)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range resaved(fmt.Sprintf("%x\n", want.Seed())) {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := LoadKey(path, false); err != nil || !want.Equal(got) {
			t.Errorf("%q: %v", saved, err)
		}
	}
}
