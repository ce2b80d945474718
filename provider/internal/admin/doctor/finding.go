package doctor

import (
	"fmt"
	"time"
)

// Result is how a check came out.
type Result string

// The results. Only Fail makes the command fail.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "FAIL"
	Skip Result = "skip"
)

// Finding is what one check found.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
	// YAML is to be applied, where Fix says.
	YAML string `json:"yaml,omitempty"`
}

func ok(format string, args ...any) Finding {
	return Finding{Result: OK, Detail: fmt.Sprintf(format, args...)}
}

func skip(format string, args ...any) Finding {
	return Finding{Result: Skip, Detail: fmt.Sprintf(format, args...)}
}

func warn(detail, fix string) Finding { return Finding{Result: Warn, Detail: detail, Fix: fix} }

func fail(detail, fix string) Finding { return Finding{Result: Fail, Detail: detail, Fix: fix} }

// notChecked is for a check that failed at one of doctor's own requests.
func notChecked(err error) Finding {
	return warn("not checked: "+err.Error(), "run doctor again, as a user who may do that")
}

// named gives a finding another name than its check's.
func (f Finding) named(name string) Finding {
	f.Check = name
	return f
}

func date(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
