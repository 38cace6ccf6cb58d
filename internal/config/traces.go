package config

// Traces configures the export of OpenTelemetry traces.
type Traces struct {
	// On says that the file has the section, which may be empty.
	On bool `toml:"-"`
	// Endpoint is "" if the OTEL_ variables decide.
	Endpoint string            `toml:"endpoint"`
	Headers  map[string]Secret `toml:"headers"`
}

func (t *Traces) validate(at key) *fault {
	t.On = true
	if t.Endpoint != "" && !isHTTP(t.Endpoint) {
		return bad(at.with("endpoint"), `is not an HTTP address; write it like "http://127.0.0.1:4318"`)
	}
	return nil
}

// secretVariables are those that OpenTelemetry takes a collector's credentials from.
func (t Traces) secretVariables() []string {
	if !t.On {
		return nil
	}
	return []string{
		"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
		"OTEL_EXPORTER_OTLP_CLIENT_KEY", "OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY",
	}
}
