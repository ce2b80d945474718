package serving

import (
	"log"
	"strings"

	"github.com/sirupsen/logrus"
)

// ErrorLog returns a logger for net/http, which logs every failed handshake and
// every stream that a user interrupts. Only a panic is logged as an error.
func ErrorLog(to logrus.FieldLogger) *log.Logger {
	return log.New(errorLogWriter{to}, "", 0)
}

type errorLogWriter struct{ log logrus.FieldLogger }

func (w errorLogWriter) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	if strings.Contains(line, "panic serving") {
		w.log.Error(line)
	} else {
		w.log.Debug(line)
	}
	return len(p), nil
}
