package spending

import (
	"math"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/belay/belay/events"
)

func TestATurnCostsItsPriceOrItsOwnFigureAndNeverBoth(t *testing.T) {
	price := Price{Input: 1000, Output: 5000, Cached: 100}
	tokens := events.UsageAdded{Usage: events.Usage{InputTokens: 100, OutputTokens: 20, CachedTokens: 1000}}
	writes := tokens
	writes.CacheWrites = 400
	own := func(cost float64, currency string) events.UsageAdded {
		return events.UsageAdded{Usage: events.Usage{Cost: cost, Currency: currency}}
	}
	for name, c := range map[string]struct {
		reports []events.UsageAdded
		want    float64
	}{
		"tokens alone":          {[]events.UsageAdded{tokens, tokens}, 0.6},
		"writes to the cache":   {[]events.UsageAdded{writes}, 0.1 + 0.1 + 0.5 + 0.06},
		"its own cost first":    {[]events.UsageAdded{own(0.1, "USD"), tokens, own(0.1, ""), tokens}, 0.2},
		"its own cost last":     {[]events.UsageAdded{tokens, own(0.5, "USD")}, 0.5},
		"a lower one, in parts": {[]events.UsageAdded{tokens, own(0.2, "USD"), tokens, own(0.2, "USD")}, 0.4},
		"another currency":      {[]events.UsageAdded{own(7, "JPY"), tokens}, 0.3},
	} {
		state := events.State{}
		for _, report := range c.reports {
			report.Usage = price.Apply(report, state.Usage)
			state.Apply(events.Event{Body: report})
		}
		if got := state.Usage; math.Abs(got.Cost-c.want) > 1e-9 || got.Currency != Currency {
			t.Errorf("%s: got %v %s, want %v", name, got.Cost, got.Currency, c.want)
		}
	}
}

// Santiago, Havana and Beirut have no midnight on the day that their clocks go forward.
func TestAPeriodEndsAsItsNameChanges(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Asia/Beirut"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for day := range 366 {
			now := time.Date(2024, 1, 1+day, 12, 0, 0, 0, zone)
			for _, period := range Periods {
				nameAt := func(at time.Time) string { return Name(period, at.Format(time.DateOnly)) }
				end := End(period, now)
				if nameAt(end) == nameAt(now) || nameAt(end.Add(-time.Second)) != nameAt(now) {
					t.Errorf("the %s period of %s ends at %s", period, now, end)
				}
			}
		}
	}
}
