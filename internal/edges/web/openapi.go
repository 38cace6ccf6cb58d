package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/wire"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/internal/version"
)

func (c *call) describeAPI() error {
	write(c.w, http.StatusOK, "application/json", c.document())
	return nil
}

type parameter struct{ kind, doc string }

// parameters describes those of every path and query. A key of the form
// operation.name is for one operation alone.
var parameters = map[string]parameter{
	"session":   {"string", "A session's id or name. Another user's is USER/NAME."},
	"review":    {"boolean", "Finds a session that the caller has only as a reviewer too."},
	"input_id":  {"string", "The sender's name for a command."},
	"gate":      {"string", "A gate's id."},
	"grant":     {"string", "A grant's id."},
	"given_in":  {"string", "The id of the session where the grant was given."},
	"sha256":    {"string", "The blob's hash."},
	"size":      {"integer", "The blob's length in bytes. It is required."},
	"name":      {"string", "The file's name."},
	"wait":      {"string", "How long to wait for the receipt, like 30s: at most 10m. The default is 30s for a control, and otherwise 0."},
	"until":     {"string", "What to wait for: stored, decided (a control's default) or settled."},
	"cursor":    {"string", "Where the page before left off."},
	"limit":     {"integer", "The page's length, at most 500."},
	"before":    {"string", "A time, as in RFC 3339, that the last activity must precede."},
	"search":    {"string", "Text that the name or title must hold, in any case, or six or more characters of the id."},
	"workspace": {"string", "The folder that the session must be in."},
	"brief":     {"boolean", "Shortens a turn of over 4 MiB: a running one to an outline, and a finished one to its preview."},
	"archived":  {"string", "With true, lists archived sessions too, and with only, no others."},
	"after":     {"integer", "The seq to begin after, if there is no Last-Event-ID header."},
	"follow":    {"boolean", "With false, the stream stops at the log's end, with an event named end."},
	"seq":       {"integer", "The event to stop after. The default is the last."},
	"turn":      {"integer", "A turn's generation. The default is the whole session."},

	"id":   {"string", "The agent's id for a session of its own."},
	"pool": {"string", "The pool of owners that has the agent."},

	// Users, tokens and logins.
	"accounts":        {"boolean", "Includes each user's accounts. It needs the admin role."},
	"getUser.user":    {"string", "The user's name."},
	"changeUser.user": {"string", "The user's name."},
	"removeUser.user": {"string", "The user's name."},
	"listTokens.user": {"string", "Whose tokens to list. The default is the caller's."},
	"listTokens.all":  {"boolean", "Lists everyone's tokens."},
	"token":           {"string", "The token's id."},
	"code":            {"string", "The code that `belay login` shows."},

	// Questions that span sessions.
	"waiting":           {"boolean", "Lists only the sessions that have an open gate or a lost turn."},
	"search.q":          {"string", "The words to find. It is required."},
	"search.limit":      {"integer", "The page's length: 20 by default, and at most 100."},
	"streamFeed.cursor": {"string", "The id of the last event that was read, if there is no Last-Event-ID header."},
	"getSpending.by":    {"string", "What to total by: user (the default), agent, route or day."},
	"getSpending.daily": {"boolean", "Splits each total by day."},
	"getSpending.tz":    {"string", "The time zone that days are in, like Europe/Berlin or +02:00. The default is UTC."},

	// The audit's filters.
	"user":        {"string", "Who did it."},
	"in":          {"string", "The id, name or title of the session that it was in."},
	"agent":       {"string", "The session's agent."},
	"tool":        {"string", "The tool's name."},
	"verdict":     {"string", "allow, deny, respond or skip."},
	"kind":        {"string", "Kinds of row, with commas between: " + strings.Join(audit.Kinds, ", ") + "."},
	"since":       {"string", "The earliest time: 7d, a date, or RFC 3339."},
	"audit.until": {"string", "The latest time, in the same forms. A date is included whole."},

	"tz":              {"string", "The zone of since, until and the rows' times, like Europe/Berlin."},
	"audit.search":    {"string", "Text that the command, prompt or rule must hold, in any case."},
	"auditCSV.search": {"string", "Text that the command, prompt or rule must hold, in any case."},
	"auditCSV.until":  {"string", "The latest time, in the same forms. A date is included whole."},
	"auditRow.id":     {"string", "The row's id, from a page."},
}

type object = map[string]any

// schemas gathers the definitions that the operations refer to.
type schemas jsonschema.Definitions

func (all schemas) of(value any) *jsonschema.Schema {
	r := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true,
		Namer: func(t reflect.Type) string {
			name := t.Name()
			if strings.Contains(t.PkgPath(), "/internal/config") {
				name = "Configured" + name
			}
			return strings.ToUpper(name[:min(len(name), 1)]) + name[min(len(name), 1):]
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			// The operator's commands are passed on as they were loaded, nulls and all.
			if strings.Contains(t.PkgPath(), "/internal/config") && t.Kind() == reflect.Struct {
				return &jsonschema.Schema{Type: "object"}
			}
			return nil
		},
	}
	s := r.Reflect(value)
	maps.Copy(all, s.Definitions)
	s.Definitions = nil
	s.Version = ""
	return s
}

func (all schemas) content(body any) object {
	if m, ok := body.(media); ok {
		return object{string(m): object{}}
	}
	return object{"application/json": object{"schema": all.of(body)}}
}

// event has the shape of [events.Event]'s JSON.
type event struct {
	Seq   uint64          `json:"seq"`
	Epoch uint64          `json:"epoch"`
	Time  string          `json:"time"`
	Type  string          `json:"type"`
	Data  json.RawMessage `json:"data"`
}

var wildcard = lazy.Regexp(`\{(\w+)\}`)

func (r route) address() (method, path string) {
	method, path, _ = strings.Cut(strings.ReplaceAll(r.pattern, "...}", "}"), " ")
	return method, path
}

func (all schemas) operation(r route) object {
	params := []object{}
	add := func(name, in string) {
		p := cmp.Or(parameters[r.name+"."+name], parameters[name])
		params = append(params, object{
			"name":        name,
			"in":          in,
			"required":    in == "path",
			"description": p.doc,
			"schema":      object{"type": p.kind},
		})
	}
	method, path := r.address()
	for _, m := range wildcard().FindAllStringSubmatch(path, -1) {
		add(m[1], "path")
	}
	for _, name := range r.query {
		add(name, "query")
	}
	responses := object{
		"200":     object{"description": "Done.", "content": all.content(r.out)},
		"default": object{"description": "Refused or failed.", "content": object{"application/problem+json": object{"schema": all.of(wire.Problem{})}}},
	}
	if _, ok := r.out.(events.Receipt); ok && method != http.MethodGet {
		responses["202"] = object{"description": "Stored, and not yet ended.", "content": all.content(r.out)}
	}
	op := object{
		"operationId": r.name,
		"summary":     r.doc,
		"parameters":  params,
		"responses":   responses,
		"security":    []object{},
	}
	if r.role != "" {
		op["security"] = []object{{"token": []string{}}}
		op["x-least-role"] = r.role
	}
	if r.in != nil {
		op["requestBody"] = object{"content": all.content(r.in)}
	}
	return op
}

// openAPI describes the routes and the Go types that they really use.
func openAPI() []byte {
	all := schemas{}
	paths := map[string]object{}
	all.of(event{})
	for _, r := range routes {
		method, path := r.address()
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = all.operation(r)
	}
	var document bytes.Buffer
	_ = json.Indent(&document, plain.JSON(object{ // this is JSON, so it cannot fail
		"openapi": "3.1.0", "info": object{"title": "Belay", "version": version.String()}, "paths": paths,
		"components": object{"schemas": all, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}), "", "  ")
	return bytes.ReplaceAll(document.Bytes(), []byte(`"#/$defs/`), []byte(`"#/components/schemas/`))
}
