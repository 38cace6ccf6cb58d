package changeset

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// splitLines keeps each line's ending.
func splitLines(data []byte) []string { return slices.Collect(strings.Lines(string(data))) }

// edit replaces a[Start:End] with b[ReplStart:ReplEnd].
type edit = lcs.Diff

// compare returns the edits that make b of a, in order. The library gives up on a
// short answer after a hundred or so, so it gets only what lies between anchors.
func compare(a, b []string) (edits []edit) {
	var from anchor
	for _, to := range append(anchors(a, b), anchor{len(a), len(b)}) {
		if gapA, gapB := a[from.a:to.a], b[from.b:to.b]; !slices.Equal(gapA, gapB) {
			for _, e := range lcs.DiffLines(gapA, gapB) {
				edits = append(edits, edit{
					Start: from.a + e.Start, End: from.a + e.End,
					ReplStart: from.b + e.ReplStart, ReplEnd: from.b + e.ReplEnd,
				})
			}
		}
		from = anchor{to.a + 1, to.b + 1}
	}
	return edits
}

// anchor is the places of a line that each text has exactly once.
type anchor struct{ a, b int }

// anchors returns the longest run of them that is in the same order in both, by patience sorting.
func anchors(a, b []string) []anchor {
	inA := uniqueLines(a)
	inB := uniqueLines(b)
	type card struct {
		anchor
		below *card
	}
	var piles []*card
	for i, line := range a {
		j, shared := inB[line]
		if !shared || j < 0 || inA[line] < 0 {
			continue
		}
		pile, _ := slices.BinarySearchFunc(piles, j, func(top *card, j int) int { return top.b - j })
		next := &card{anchor: anchor{i, j}}
		if pile > 0 {
			next.below = piles[pile-1]
		}
		if pile == len(piles) {
			piles = append(piles, nil)
		}
		piles[pile] = next
	}
	if len(piles) == 0 {
		return nil
	}
	var run []anchor
	for c := piles[len(piles)-1]; c != nil; c = c.below {
		run = append(run, c.anchor)
	}
	slices.Reverse(run)
	return run
}

// uniqueLines maps each line to its place, or to -1 if it is repeated.
func uniqueLines(lines []string) map[string]int {
	places := make(map[string]int, len(lines))
	for i, line := range lines {
		if _, seen := places[line]; seen {
			i = -1
		}
		places[line] = i
	}
	return places
}

// merge makes to other the edits that led from base to edited. It fails if
// other differs from base in or beside a line that they touch.
func merge(base, edited, other []string) (merged []string, ok bool) {
	theirs := compare(base, other)
	shift := 0 // from a place in base to the same in other
	done := 0
	for _, e := range compare(base, edited) {
		for len(theirs) > 0 && theirs[0].End < e.Start {
			shift = theirs[0].ReplEnd - theirs[0].End
			theirs = theirs[1:]
		}
		if len(theirs) > 0 && theirs[0].Start <= e.End {
			return nil, false
		}
		merged = append(merged, other[done:e.Start+shift]...)
		merged = append(merged, edited[e.ReplStart:e.ReplEnd]...)
		done = e.End + shift
	}
	return append(merged, other[done:]...), true
}
