package replies

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/belay/belay/internal/version"
)

// statusError is an answer other than 2xx.
type statusError struct {
	status     int
	retryAfter time.Duration
	// header and body are the answer's. Error leaves them out, since any address may have sent them.
	header http.Header
	body   []byte
}

func (e statusError) Error() string {
	return fmt.Sprintf("the receiver answered %d %s", e.status, http.StatusText(e.status))
}

// do makes one request, and decodes the answer into result unless that is nil.
func do(c *http.Client, r *http.Request, result any) error {
	r.Header.Set("User-Agent", "Belay/"+version.String())
	if r.Body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	response, err := c.Do(r)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may hold a token
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if result != nil && response.StatusCode/100 == 2 {
		return json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(result)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // also so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	failure := statusError{status: response.StatusCode, header: response.Header, body: body}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		failure.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		failure.retryAfter = time.Until(at)
	}
	if failure.status == http.StatusGone {
		return permanentError{failure}
	}
	return failure
}

// keepsMethod stops at a redirect that would turn a POST into a GET, whose
// success would pass for the reply's.
func keepsMethod(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}
