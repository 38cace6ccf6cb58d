package embedded

import (
	"os"
	"reflect"
	"testing"

	"github.com/belay/belay/streams"
)

// FuzzLedger overwrites part of the file, and cuts it short. What is read must be one of the two
// writings, whole, and may claim to be the newest only if it is.
func FuzzLedger(f *testing.F) {
	f.Add(uint16(0), []byte{}, uint16(3*slotSize))
	f.Add(uint16(4), []byte{0xff, 0xff, 0xff, 0xff}, uint16(3*slotSize))
	f.Add(uint16(slotSize+20), []byte("9"), uint16(slotSize+200))
	writing := func(serial uint64) ledger {
		return ledger{Serial: serial, Streams: map[string]entry{"log": {Extent: streams.Extent{LastSeq: 10 * serial}}}}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, at uint16, damage []byte, length uint16) {
		data := make([]byte, 1<<16)
		copy(data, writing(2).slot())
		copy(data[slotSize:], writing(1).slot())
		copy(data[at:], damage)
		if err := os.WriteFile(ledgerPath(dir), data[:length], 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readLedger(dir)
		if err != nil {
			t.Fatal(err)
		}
		whole := reflect.DeepEqual(got.Streams, writing(got.Serial).Streams)
		if whole == got.unreadable || got.Serial > 2 || got.newest && got.Serial != 2 {
			t.Errorf("it is read as %+v", got)
		}
	})
}
