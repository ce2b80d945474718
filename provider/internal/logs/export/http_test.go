package export

import (
	"net/http"
	"testing"
	"time"
)

func TestADateToRetryAtIsByTheReceiversClock(t *testing.T) {
	header := http.Header{"Date": {"Mon, 01 Jan 1990 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 1990 00:00:07 GMT"}}
	if got := retryAfter(header); got != 7*time.Second {
		t.Errorf("the wait is %s", got)
	}
}
