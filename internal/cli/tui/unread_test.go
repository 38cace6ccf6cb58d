package tui

import (
	"testing"
	"time"
)

func TestAnEndingIsReadOnlyBySomeoneWhoIsThere(t *testing.T) {
	evening := time.Now()
	night := evening.Add(4 * time.Hour)
	r := reader{touched: evening}
	if !r.sees(1, evening) || r.sees(1, evening) {
		t.Error("an ending in front of the person is not read exactly once")
	}
	if r.sees(2, night) {
		t.Error("an ending was read with nobody there")
	}
	r.touched = night
	if !r.sees(2, night) {
		t.Error("a key did not read it")
	}
}
