package verify

import (
	"encoding/json"
	"io"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/export"
)

// File verifies an export in JSON Lines, with no store at all.
func File(in io.Reader, against *Checkpoint) (Report, error) {
	r := &run{
		Options:   Options{Against: against},
		report:    Report{Sessions: 1, Faults: []Fault{}},
		deletions: map[string]bool{},
	}
	var log *stored
	var end *export.End
	named := map[events.Blob]bool{}
	held := map[events.Blob]bool{}
	for line, err := range export.Lines(in) {
		switch {
		case err != nil:
			return r.report, err
		case line.Start != nil:
			log = &stored{chain: newChain(line.Start.Session)}
			if against != nil {
				log.signed = against.heads[line.Start.Session]
			}
		case end != nil:
			log.fail(0, 0, "the export goes on after its last line")
		case line.End != nil:
			end = line.End
		case line.Blob != nil:
			held[events.BlobOf(line.Blob.Data)] = true
			if json.Valid(line.Blob.Data) {
				export.NamedBlobs(line.Blob.Data, named)
			}
		default:
			if err := r.add(log, line.Commit); err != nil {
				return r.report, err
			}
			export.NamedBlobs(line.Commit, named)
		}
	}

	switch {
	case end == nil:
		log.fail(0, 0, "the export is cut short: it ends at event %d, without its last line", log.state.Seq)
	case end.Seq != log.state.Seq:
		log.fail(0, 0, "the export ends at event %d, and its last line says %d: its tail was cut",
			log.state.Seq, end.Seq)
	case end.Head != log.state.Head:
		log.fail(log.commits, log.lastSeq,
			"it was changed: its hash is not the one that the export's last line records")
	case log.signed.seq != 0:
		log.fail(0, 0, "the export ends at event %d and the checkpoint has event %d", log.state.Seq, log.signed.seq)
	case against != nil && r.report.Checkpointed == 0:
		log.fail(0, 0, "the checkpoint has no head of this log")
	}
	for blob := range named {
		if !held[blob] && blob.Size > 0 {
			log.fail(0, 0, "blob %s is missing or was changed", blob.SHA256)
		}
	}
	if log.fault != nil {
		r.report.Faults = append(r.report.Faults, *log.fault)
	}
	return r.report, nil
}
