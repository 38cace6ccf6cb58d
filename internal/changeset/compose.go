package changeset

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// Composer makes one set of several turns'. What others did between the turns is
// left out, unless a turn went on to change the same lines. The zero value is ready.
type Composer struct {
	paths map[string]*history
}

// history is what the turns did to one path. A rename is a deletion from one and an addition to another.
type history struct {
	first, last version
	// parts are the turns' own changes, and whole says that their contents are all known.
	parts []*File
	whole bool
	mixed bool
	// source is the path that its content was first renamed from, if any.
	source string
}

// Add takes the next turn's changes.
func (c *Composer) Add(s Set) {
	for _, f := range s.Files {
		oldData, oldKnown := s.Content(f.OldID)
		newData, newKnown := s.Content(f.NewID)
		old := version{mode: f.OldMode, id: f.OldID, data: oldData}
		now := version{mode: f.Mode, id: f.NewID, data: newData}
		whole := oldKnown && newKnown && f.Omitted == ""
		if f.From == "" {
			c.change(f.Path, &f, old, now, whole)
			continue
		}
		source := c.change(f.From, &f, old, version{}, whole)
		c.change(f.Path, &f, version{}, now, whole).source = cmp.Or(source.source, f.From)
	}
}

func (c *Composer) change(path string, part *File, old, now version, whole bool) *history {
	h := c.paths[path]
	if h == nil {
		h = &history{first: old, last: old, whole: true}
		if c.paths == nil {
			c.paths = map[string]*history{}
		}
		c.paths[path] = h
	}
	h.parts = append(h.parts, part)
	h.whole = h.whole && whole
	if old.exists() && now.exists() && h.last.exists() && old.mode == now.mode &&
		h.last.mode != modeLink && now.mode != modeLink {
		now.mode = h.last.mode
	}
	if h.last.id != old.id && old.exists() && now.exists() {
		now = h.rebase(old, now)
	}
	h.last = now
	return h
}

// rebase returns what a turn would have made of the file had nobody changed it since the turn before.
func (h *history) rebase(old, now version) version {
	text := func(v version) bool { return v.exists() && v.mode != modeLink && !v.binary() }
	if h.whole && text(old) && text(now) && text(h.last) {
		if merged, ok := merge(splitLines(old.data), splitLines(now.data), splitLines(h.last.data)); ok {
			data := []byte(strings.Join(merged, ""))
			return version{mode: now.mode, id: blobID(data), data: data}
		}
	}
	h.mixed = true
	return now
}

// Set returns the changes so far, by path. It has no contents.
func (c *Composer) Set() (s Set) {
	paths := slices.Sorted(maps.Keys(c.paths))
	done := map[string]bool{}
	for _, path := range paths {
		h := c.paths[path]
		source := c.paths[h.source]
		renamed := source != nil && !done[h.source] && source.first.exists() && !source.last.exists() &&
			!h.first.exists() && h.last.exists() && (source.first.mode == modeLink) == (h.last.mode == modeLink)
		switch {
		case !renamed:
			continue
		case len(h.parts) == 1 && len(source.parts) == 1 && h.parts[0] == source.parts[0]:
			s.Files = append(s.Files, *h.parts[0])
		case h.whole && source.whole:
			f := diff(h.source, path, source.first, h.last)
			f.Mixed = h.mixed || source.mixed
			s.Files = append(s.Files, f)
		default:
			continue
		}
		done[path] = true
		done[h.source] = true
	}
	for _, path := range paths {
		h := c.paths[path]
		if !done[path] && (h.first.id != h.last.id || h.first.mode != h.last.mode) {
			s.Files = append(s.Files, h.file(path))
		}
	}
	slices.SortFunc(s.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return s
}

func (h *history) file(path string) File {
	if len(h.parts) == 1 && h.parts[0].From == "" {
		return *h.parts[0]
	}
	if h.whole {
		f := diff(path, path, h.first, h.last)
		f.Mixed = h.mixed
		return f
	}

	// Git applies one patch after another to a file, as long as that stays where it is.
	f := describe(path, path, h.first, h.last)
	for _, part := range h.parts {
		f.Added += part.Added
		f.Removed += part.Removed
		f.Binary = f.Binary || part.Binary
		f.Patch = append(f.Patch, part.Patch...)
		if part.Omitted != "" && f.Omitted != events.OmittedSensitive {
			f.Omitted = part.Omitted
		}
		if part.From != "" || part.Mode == "" || h.mixed {
			f.Omitted = cmp.Or(f.Omitted, events.OmittedTooLarge)
		}
	}
	if f.Omitted != "" {
		f.Patch = nil
	}
	return f
}
