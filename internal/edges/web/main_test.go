package web

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// site is a store, an owner and an edge.
type site struct {
	*rig.Rig
	edge  *webtest.Edge
	admin caller
}

func TestMain(m *testing.M) { harness.Main(m) }

func newSite(t testing.TB, r *rig.Rig) *site {
	indextest.Start(t, r.Connect(), "")
	s := &site{Rig: r, edge: webtest.Start(t, r.Client, Start)}
	s.admin = s.caller(t, events.Operator)
	return s
}

// caller makes requests, and holds every answer to the OpenAPI document.
type caller struct {
	t      testing.TB
	url    string
	header http.Header
}

func (s *site) caller(t testing.TB, user string) caller {
	return caller{t, s.edge.URL, http.Header{"Authorization": {"Bearer " + s.edge.Token(user)}}}
}

func (c caller) with(name, value string) caller {
	if c.header = c.header.Clone(); c.header == nil {
		c.header = http.Header{}
	}
	c.header.Set(name, value)
	return c
}

// answer is a response. Only a stream's body is left to read.
type answer struct {
	*http.Response
	gjson.Result
	t testing.TB
}

var noRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (c caller) do(line, body string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(harness.Context(c.t), method, c.url+path, strings.NewReader(body))
	harness.Must(c.t, err)
	req.Header, req.Host = c.header, c.header.Get("Host")
	res, err := noRedirects.Do(req)
	harness.Must(c.t, err)
	c.t.Cleanup(func() { res.Body.Close() })
	var data []byte
	if res.Header.Get("Content-Type") != string(eventStream) {
		data, err = io.ReadAll(res.Body)
		harness.Must(c.t, err)
	}
	conform(c.t, req, res, data)
	return answer{res, gjson.Result{Type: gjson.JSON, Raw: string(data)}, c.t}
}

// want checks the status, and then pairs of a JSON path and its value.
func (a answer) want(status int, pairs ...string) answer {
	a.t.Helper()
	ok := a.StatusCode == status
	for i := 0; i < len(pairs); i += 2 {
		ok = ok && a.Get(pairs[i]).String() == pairs[i+1]
	}
	if !ok {
		a.t.Fatalf("%s %s: want %d %q; got %d %.600s", a.Request.Method, a.Request.URL.Path, status, pairs, a.StatusCode, a.Raw)
	}
	return a
}

var spec struct {
	sync.Mutex
	document gjson.Result
	mux      *http.ServeMux
	compiler *jsonschema.Compiler
}

// conform fails the test unless the document allows a response, and describes each of its fields.
func conform(t testing.TB, req *http.Request, res *http.Response, body []byte) {
	t.Helper()
	spec.Lock()
	defer spec.Unlock()
	if spec.mux == nil {
		document := openAPI()
		spec.document, spec.mux, spec.compiler = gjson.ParseBytes(document), http.NewServeMux(), jsonschema.NewCompiler()
		for _, r := range routes {
			spec.mux.Handle(r.pattern, http.NotFoundHandler())
		}
		var strict map[string]any
		harness.Must(t, json.Unmarshal(document, &strict))
		for _, schema := range strict["components"].(object)["schemas"].(object) {
			schema.(object)["additionalProperties"] = false
		}
		harness.Must(t, spec.compiler.AddResource("openapi.json", strict))
	}
	_, pattern := spec.mux.Handler(req)
	if pattern == "" {
		return
	}
	method, path := route{pattern: pattern}.address()
	status, mediaType := strconv.Itoa(res.StatusCode), res.Header.Get("Content-Type")
	if res.StatusCode >= 400 {
		status = "default"
	}
	steps := []string{"paths", path, strings.ToLower(method), "responses", status, "content", mediaType}
	found, pointer := spec.document, "openapi.json#"
	for _, step := range steps {
		found, pointer = found.Get(gjson.Escape(step)), pointer+"/"+strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(step)
	}
	if !found.Exists() {
		t.Fatalf("the document lacks %q", steps)
	}
	if !found.Get("schema").Exists() {
		return
	}
	schema, err := spec.compiler.Compile(pointer + "/schema")
	harness.Must(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	harness.Must(t, err)
	if err := schema.Validate(value); err != nil {
		t.Fatalf("%s does not answer as the document says: %v", pattern, err)
	}
}
