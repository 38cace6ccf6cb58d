package tracing

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/belay/belay/internal/version"
)

// Settings say where traces go, and how.
type Settings struct {
	url      *url.URL
	header   http.Header
	timeout  time.Duration
	gzip     bool
	tls      *tls.Config
	resource *resource.Resource
}

// LoadSettings lays the configuration's endpoint and headers, which may be empty, over the OTEL_
// variables. It returns nil if those turn tracing off. No error quotes a header or an address.
func LoadSettings(endpoint string, headers map[string]string) (*Settings, error) {
	exporter := strings.ToLower(variable("OTEL_TRACES_EXPORTER"))
	if strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return nil, nil
	}
	if exporter != "" && exporter != "otlp" {
		return nil, fmt.Errorf(`OTEL_TRACES_EXPORTER is %q; Belay has "otlp" and "none"`, exporter)
	}
	s := new(Settings)
	return s, errors.Join(
		s.loadURL(endpoint), s.loadHeader(headers), s.loadLimits(), s.loadCompression(), s.loadTLS(), s.loadResource(),
	)
}

// variable drops the carriage return that an environment file with CRLF leaves.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// exporterVariable reads a setting of the exporter, for which traces have a variable that outranks the general one.
func exporterVariable(setting string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + setting
	if variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, variable(name)
}

func (s *Settings) loadURL(endpoint string) error {
	name := "traces.endpoint"
	if endpoint == "" {
		if name, protocol := exporterVariable("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
			return fmt.Errorf(`%s is %q, and Belay speaks "http/protobuf"; `+
				`set traces.endpoint to the collector's HTTP port, which is usually 4318`, name, protocol)
		}
		name, endpoint = exporterVariable("ENDPOINT")
	}
	u, err := url.Parse(cmp.Or(endpoint, "http://localhost:4318"))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf(`%s is not an HTTP address; write it like "http://127.0.0.1:4318"`, name)
	}
	if name != "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" && !strings.HasSuffix(u.Path, "/v1/traces") {
		u = u.JoinPath("/v1/traces")
	}
	s.url = u
	return nil
}

func (s *Settings) loadHeader(configured map[string]string) error {
	name, list := exporterVariable("HEADERS")
	header, ok := parseHeaders(list)
	if !ok {
		return fmt.Errorf("%s is not a list of headers; write it like api-key=KEY,team=a%%20b", name)
	}
	for name, value := range configured {
		if !validHeader(name, value) {
			return fmt.Errorf("traces.headers: %q cannot be a header's name, or its value is not one line", name)
		}
		header.Set(name, value)
	}
	s.header = header
	return nil
}

// parseHeaders reads name=value pairs with commas between them, and values in percent-encoding.
func parseHeaders(list string) (_ http.Header, ok bool) {
	header := http.Header{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !validHeader(name, value) {
			return nil, false
		}
		header.Set(name, value)
	}
	return header, true
}

func validHeader(name, value string) bool {
	notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	control := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	return name != "" && !strings.ContainsFunc(name, notToken) && !strings.ContainsFunc(value, control)
}

// loadLimits also checks the numbers that the SDK reads, since it passes over a wrong one in silence.
func (s *Settings) loadLimits() error {
	timeout, _ := exporterVariable("TIMEOUT")
	s.timeout = 10 * time.Second
	for _, name := range []string{
		timeout, scheduleDelay, "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
	} {
		text := variable(name)
		if text == "" {
			continue
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > 10_000_000 {
			return fmt.Errorf("%s is %q; give a whole number from 1 to 10000000, and a time in milliseconds",
				name, text)
		}
		if name == timeout {
			s.timeout = time.Duration(n) * time.Millisecond
		}
	}
	return nil
}

func (s *Settings) loadCompression() error {
	name, compression := exporterVariable("COMPRESSION")
	s.gzip = strings.EqualFold(compression, "gzip")
	if compression != "" && !s.gzip && !strings.EqualFold(compression, "none") {
		return fmt.Errorf(`%s is %q; use "gzip" or "none"`, name, compression)
	}
	return nil
}

func (s *Settings) loadTLS() error {
	s.tls = new(tls.Config)
	if name, path := exporterVariable("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.tls.RootCAs = x509.NewCertPool()
		if !s.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no certificate in PEM", name, path)
		}
	}
	certName, cert := exporterVariable("CLIENT_CERTIFICATE")
	keyName, key := exporterVariable("CLIENT_KEY")
	if cert == "" && key == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", certName, keyName, err)
	}
	s.tls.Certificates = []tls.Certificate{pair}
	return nil
}

// loadResource asks nothing of the host or the process, whose command line has paths in it.
func (s *Settings) loadResource() (err error) {
	s.resource, err = resource.New(context.Background(),
		resource.WithAttributes(
			attribute.String("service.name", "belay"),
			attribute.String("service.version", version.String()),
		),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil {
		return fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return nil
}
