package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// access says, apart from the routes' own table, who may make each request.
// A new route fails the test until it has a row.
var access = map[string]struct {
	least       events.Role
	query, body string
	// status is the answer to someone who may; the default is 200.
	status int
}{
	"openAPI":     {},
	"signIn":      {body: `{"token": "wrong"}`, status: 401},
	"signOut":     {least: events.Viewer},
	"me":          {least: events.Viewer},
	"listUsers":   {least: events.Driver},
	"listAgents":  {least: events.Viewer},
	"listGrants":  {least: events.Viewer},
	"revokeGrant": {least: events.Driver, status: 404},
	"listWaiting": {least: events.Viewer},

	// The names in their paths are of nothing that exists.
	"addUser":      {least: events.Admin, body: `{"name": "new", "role": "viewer"}`},
	"getUser":      {least: events.Admin, status: 404},
	"changeUser":   {least: events.Admin, body: `{"role": "admin"}`, status: 404},
	"removeUser":   {least: events.Admin, status: 404},
	"listTokens":   {least: events.Viewer},
	"createToken":  {least: events.Admin},
	"revokeToken":  {least: events.Viewer, status: 404},
	"startLogin":   {},
	"collectLogin": {status: 404},
	"getLogin":     {least: events.Viewer, status: 403}, // these callers are not browsers
	"answerLogin":  {least: events.Viewer, status: 403},

	"listReviews": {least: events.Viewer},
	"getReview":   {least: events.Viewer},
	"getRights":   {least: events.Viewer},

	"listRunners": {least: events.Viewer},
	"linkRunner":  {status: 401}, // no user's token opens it

	"streamFeed":  {least: events.Viewer},
	"search":      {least: events.Viewer, query: "?q=rich"},
	"getSpending": {least: events.Viewer},
	"listCaps":    {least: events.Viewer},
	"liftCap":     {least: events.Admin, body: `{"spender": "creator", "period": "daily"}`, status: 404},

	"listCommands": {least: events.Viewer},
	"runCommand":   {least: events.Viewer, body: `{"text": "/help"}`},
	"listSessions": {least: events.Viewer},
	"openSession":  {least: events.Driver},
	"findSession":  {least: events.Viewer, query: "?session={session}"},
	"getSession":   {least: events.Viewer},
	"getHistory":   {least: events.Viewer},
	"listTurns":    {least: events.Viewer},
	"getReceipt":   {least: events.Viewer},
	"findReceipt":  {least: events.Viewer, query: "?input_id=first"},
	"getBlob":      {least: events.Viewer, query: "?size=4"},
	"streamEvents": {least: events.Viewer},
	"streamView":   {least: events.Viewer},
	"timeline":     {least: events.Viewer},
	"past":         {least: events.Viewer, query: "?seq=3"},
	"audit":        {least: events.Admin},
	"auditCSV":     {least: events.Admin},
	"auditRow":     {least: events.Admin, query: "?id=1__1_0", status: 404},

	"overview":  {least: events.Viewer},
	"getRead":   {least: events.Viewer},
	"markRead":  {least: events.Viewer},
	"getEnding": {least: events.Viewer},

	"getPush":         {least: events.Viewer},
	"subscribePush":   {least: events.Viewer, status: 400},
	"unsubscribePush": {least: events.Viewer},
	"testPush":        {least: events.Viewer, status: 404},

	// This workspace is not tracked.
	"getDiff":  {least: events.Viewer, status: 422},
	"getPatch": {least: events.Viewer, status: 422},
	"blame":    {least: events.Viewer, body: `{"path": "/no/such", "content": "text"}`},

	"upload":           {least: events.Driver, body: "more"},
	"offerMCP":         {least: events.Driver, body: `{"name": "n", "transport": "http"}`},
	"forkSession":      {least: events.Driver},
	"configureSession": {least: events.Driver, body: `{"title": "new"}`},
	"command":          {least: events.Driver, body: `{"kind": "configure", "change": {"title": "new"}}`},
	"prompt":           {least: events.Driver, body: `{"text": "hi"}`, status: 202},
	"sendMessage":      {least: events.Driver, body: `{"text": "hi"}`},
	"answerGate":       {least: events.Approver, body: `{"verdict": "allow"}`},
	"deleteSession":    {least: events.Admin},

	"listAgentSessions": {least: events.Admin},
	"importSession":     {least: events.Admin, body: `{"id": "none"}`, status: 404},
	"reclaimSession":    {least: events.Admin, status: 409},
}

func TestEveryRouteAndRole(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, rig.Up(t)), harness.Context(t)
	roles, callers := []events.Role{events.Viewer, events.Driver, events.Approver, events.Admin}, map[events.Role]caller{}
	for _, role := range roles {
		s.User("a "+string(role), role)
		callers[role] = s.caller(t, "a "+string(role))
	}
	creator := s.User("creator", events.Approver)
	// Each has a finished turn, a blob and an open gate.
	session := func(share ...string) (*client.Session, *strings.Replacer) {
		session, err := creator.Open(ctx, events.Spec{})
		harness.Must(t, err)
		_, err = session.Run(ctx, client.Input{ID: "first", Text: "[rich]", Files: []client.File{{Data: []byte("blob")}}})
		harness.Must(t, err)
		_, err = session.Configure(ctx, events.Change{Title: "old", Share: share})
		harness.Must(t, err)
		_, err = session.Submit(ctx, client.Input{Text: "[ask] ls"})
		harness.Must(t, err)
		return session, strings.NewReplacer("{session}", session.ID(), "{gate}", harness.Gates(t, session, 1)[0].ID,
			"{input_id...}", "first", "{sha256}", events.Digest([]byte("blob")), "{given_in}", "none", "{grant}", "g1-1")
	}
	private, inPrivate := session()
	shared, inShared := session(events.Everyone)
	before, err := private.State(ctx)
	harness.Must(t, err)

	// Those that end the gate or the session go last.
	last := []string{"forkSession", "answerGate", "deleteSession"}
	for _, r := range slices.SortedStableFunc(slices.Values(routes), func(a, b route) int { return slices.Index(last, a.name) - slices.Index(last, b.name) }) {
		row, ok := access[r.name]
		if !ok {
			t.Fatalf("%s has no row", r.name)
		}
		if r.name == "deleteSession" { // a delete names the present turn, so the queue must have drained
			harness.Until(t, shared, "the queue to drain", func(s *events.State) bool { return !s.HasWork() })
		}
		line, allowed := r.pattern+row.query, cmp.Or(row.status, http.StatusOK)
		for _, nobody := range []caller{{t: t, url: s.edge.URL}, s.admin.with("Authorization", "Bearer belay_no_such")} {
			if answer := nobody.do(inShared.Replace(line), row.body); row.least == "" {
				answer.want(allowed)
			} else {
				answer.want(401, "code", "unauthenticated")
			}
		}
		for _, role := range roles {
			if strings.Contains(line, "{session}") && role != events.Admin {
				callers[role].do(inPrivate.Replace(line), row.body).want(403, "code", "forbidden")
			}
			switch answer := callers[role].do(inShared.Replace(line), row.body); {
			case !role.AtLeast(row.least):
				answer.want(403, "code", "forbidden")
			case r.name == "answerGate" && role == events.Admin:
				answer.want(409, "code", "gate_settled", "winner.by.user", "a approver")
			case r.name == "listWaiting" || r.name == "listSessions" || r.name == "search":
				if answer.want(200); role != events.Admin && strings.Contains(answer.Raw, private.ID()) {
					t.Errorf("%s shows a private session to a %s", r.name, role)
				}
			default:
				answer.want(allowed)
			}
		}
	}
	if after, err := private.State(ctx); err != nil || fmt.Sprint(after.Settings, after.Gates[0].ID, after.Queue, after.Receipts) != fmt.Sprint(before.Settings, before.Gates[0].ID, before.Queue, before.Receipts) {
		t.Errorf("refused requests changed the private session: %v", err)
	}
}

func TestBrowsersAreGuarded(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	s.edge.Config.Web.Hosts = []string{"belay.test"}
	link, err := Link(harness.Context(t), s.Client, "", events.Operator, "")
	harness.Must(t, err)
	browser := caller{t: t, url: s.edge.URL}
	browser.do("HEAD "+link, "").want(200)
	cookie := browser.do("GET "+link, "").want(303).Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(link, cookie.Value) {
		t.Errorf("the cookie is %v", cookie)
	}
	if again := browser.do("GET "+link, "").want(401); len(again.Cookies()) > 0 {
		t.Error("the link worked twice")
	}
	if got := browser.do("GET /", "").want(200).Header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("the policy is %q", got)
	}

	browser = browser.with("Cookie", cookie.Name+"="+cookie.Value)
	own := browser.with("Origin", s.edge.URL)
	own.do("POST /v1/sessions", "").want(200, "creator.via", "web")
	for _, other := range []caller{browser, browser.with("Origin", "null"), browser.with("Origin", "http://127.0.0.1:1"), own.with("Sec-Fetch-Site", "same-site")} {
		other.do("POST /v1/sessions", "").want(403, "code", "bad_origin")
	}
	s.admin.with("Host", "rebound.test").do("GET /v1/me", "").want(403, "code", "bad_host")
	browser.with("Host", "rebound.test").do("GET /", "").want(403, "code", "bad_host")
	s.admin.with("Host", "Belay.test:8443").do("GET /v1/me", "").want(200)
	own.do("POST /v1/sign-out", "").want(200)
	browser.do("GET /v1/me", "").want(401)
	token := strings.TrimPrefix(s.admin.header.Get("Authorization"), "Bearer ")
	browser.do("POST /v1/sign-in", `{"token": "`+token+`"}`).want(200, "kind", "browser")
}
