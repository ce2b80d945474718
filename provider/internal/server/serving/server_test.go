package serving

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
)

func TestOnlyAReachableAddressIsAdvertised(t *testing.T) {
	for _, c := range []struct {
		ip   string
		port int
		want string
	}{
		{"127.0.0.1", 0, "127.0.0.1:0"},
		{"::1", 65535, "[::1]:65535"},
		{"", 1, `address "" is not an IP`},
		{"east", 1, `address "east" is not an IP`},
		{"0.0.0.0", 1, `address "0.0.0.0" is not an IP`},
		{"127.0.0.1", -1, "port -1 is out of range"},
		{"127.0.0.1", 65536, "port 65536 is out of range"},
	} {
		got, err := AdvertisedAddress(c.ip, c.port)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAnOpenRequestGetsTheShutdownTimeoutToFinish(t *testing.T) {
	for _, c := range []struct {
		name              string
		timeout, duration time.Duration
		finishes          bool
	}{
		{"no timeout", 0, time.Hour, false},
		{"too slow", time.Millisecond, time.Hour, false},
		{"in time", time.Hour, 50 * time.Millisecond, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).Flush()
				<-ctx.Done()
				select {
				case <-r.Context().Done():
				case <-time.After(c.duration):
					_, _ = io.WriteString(w, "finished")
				}
			})
			log, _ := logtest.NewNullLogger()
			s := must(Listen(Options{Address: "127.0.0.1:0", Handler: handler, ShutdownTimeout: c.timeout, Log: log}))
			done := make(chan error)
			backgroundEnded := false
			go func() {
				done <- s.Run(ctx, func(ctx context.Context) {
					<-ctx.Done()
					backgroundEnded = true
				})
			}()

			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d", s.Port()))
			check(t, err)
			defer response.Body.Close()
			stop()
			if body, _ := io.ReadAll(response.Body); (string(body) == "finished") != c.finishes {
				t.Errorf("got %q", body)
			}
			check(t, <-done)
			if !backgroundEnded {
				t.Error("Run returned before its background function")
			}
		})
	}
}

func TestOnlyAPanicIsLoggedAsAnError(t *testing.T) {
	for line, want := range map[string]logrus.Level{
		"http: TLS handshake error": logrus.DebugLevel,
		"http: panic serving":       logrus.ErrorLevel,
	} {
		log, logged := logtest.NewNullLogger()
		log.SetLevel(logrus.DebugLevel)
		ErrorLog(log).Print(line)
		if got := logged.LastEntry(); got.Level != want || got.Message != line {
			t.Errorf("got %q at level %s, want %q at %s", got.Message, got.Level, line, want)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
