package runner

import (
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// InProcess is the place of a runner that lives and dies with its owner.
const InProcess = "owner"

// NewID names a runner. The log has nothing else of it, so the id also says
// when it was made and, in up to 32 letters, digits and underscores, where.
func NewID(place string) string { return ulid.Make().String() + "-" + place }

// ParseID undoes [NewID]. Both results are zero for any other text.
func ParseID(id string) (made time.Time, place string) {
	unique, place, _ := strings.Cut(id, "-")
	parsed, err := ulid.ParseStrict(unique)
	if err != nil {
		return time.Time{}, ""
	}
	return parsed.Timestamp(), place
}
