package web

import (
	"net/http"
	"testing"

	"github.com/belay/belay/test/rig"
)

func TestRejectedSignInsAreAuditedWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	nobody := caller{t, s.edge.URL, http.Header{}}
	nobody.do("GET /v1/me", "").want(401) // it presents nothing
	nobody.with("Authorization", "Bearer belay_a_secret").do("GET /v1/me", "").want(401)
	nobody.do("POST /v1/sign-in", `{"token":"belay_a_secret"}`).want(401)
	nobody.do("GET /login?code=belay_a_secret", "").want(401)
	s.admin.do("GET /v1/me", "").want(200)
	s.admin.do("GET /v1/audit?user=web:stranger", "").want(200, "total", "3",
		"rows.0.detail", "sign_in.rejected 127.0.0.1 a token or cookie",
		"rows.1.detail", "sign_in.rejected 127.0.0.1 a sign-in link or token",
		"rows.2.detail", "sign_in.rejected 127.0.0.1 a sign-in link or token")
}
