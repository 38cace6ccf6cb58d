package tally

import (
	"sync"

	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

// account is one spender's month, as far as it has been read.
type account struct {
	mu       sync.Mutex
	revision uint64
	records  map[string]record // by key
	// costs and unpriced are the sums of those, by the name of a day or of the month.
	costs    map[string]float64
	unpriced map[string]map[string]int
}

func newAccount() *account {
	return &account{records: map[string]record{}, costs: map[string]float64{}, unpriced: map[string]map[string]int{}}
}

// add takes a record in place of the one that had its key.
func (a *account) add(e streams.Entry[record]) {
	r := e.Value
	old := a.records[r.Key]
	a.records[r.Key] = r
	a.revision = e.Revision
	for _, period := range spending.Periods {
		name := spending.Name(period, r.Day)
		a.costs[name] += r.Cost - old.Cost
		for agent, turns := range r.Unpriced {
			if a.unpriced[name] == nil {
				a.unpriced[name] = map[string]int{}
			}
			a.unpriced[name][agent] += turns - old.Unpriced[agent]
		}
	}
}
