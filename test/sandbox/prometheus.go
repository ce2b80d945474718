package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// A Prometheus is the real program, which runs until its test ends.
type Prometheus struct{ address string }

// StartPrometheus runs Prometheus with the text of a config file, and does not wait for it.
func (s *Sandbox) StartPrometheus(t T, config string) *Prometheus {
	t.Helper()
	prefix, err := s.store.Conda("prometheus", "prometheus=2.34.0")
	check(t, err)
	dir, address := s.tempDir(t), hostPort("127.0.0.1", FreePort())
	file := filepath.Join(dir, "prometheus.yaml")
	check(t, os.WriteFile(file, []byte(config), 0o600))
	p, err := startProcess(exec.Command(filepath.Join(prefix, "bin/prometheus"), "--config.file="+file,
		"--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address), filepath.Join(dir, "prometheus.log"))
	check(t, err)
	t.Cleanup(p.kill)
	showOnFailure(t, p.logPath)
	return &Prometheus{address}
}

// A Series is one result of a query.
type Series struct {
	Labels map[string]string
	Value  float64
}

// Query returns the series that a PromQL expression has now.
func (p *Prometheus) Query(expression string) ([]Series, error) {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				// Value is a time, and then a number in quotes.
				Value [2]json.RawMessage
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", expression, response.Status, err)
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("%s: %s", expression, answer.Error)
	}
	var all []Series
	for _, result := range answer.Data.Result {
		text, _ := strconv.Unquote(string(result.Value[1])) // What has no quotes fails below.
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", expression, err)
		}
		all = append(all, Series{result.Metric, value})
	}
	return all, nil
}
