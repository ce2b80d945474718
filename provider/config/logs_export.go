package config

// LogExport sends every line to the host's log store.
type LogExport struct {
	// Endpoint is the URL of an OTLP receiver.
	Endpoint string `json:"endpoint,omitempty"`
}
