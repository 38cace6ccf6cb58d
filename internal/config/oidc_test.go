package config

import (
	"slices"
	"strings"
	"testing"
)

func TestSignOnFaults(t *testing.T) {
	const good = "issuer = \"https://id.test\"\nclient_id = \"belay\"\n"
	for text, want := range map[string]string{
		`client_id = "belay"`:        "has no issuer",
		`issuer = "https://id.test"`: "has no client_id",
		`issuer = "id.test"`:         "not a provider's address",
		`issuer = "http://id.test"`:  "https://",
		`issuer = "https://id.test/.well-known/openid-configuration"`:  "leave out",
		good + `roles = { dev = "boss" }`:                              "use one of",
		good + `roles = { admin = "ops" }`:                             `write "ops" = "admin"`,
		good + `roles = { "*" = "viewer" }`:                            "names no group or domain",
		good + `roles = { "@*.work.test" = "viewer" }`:                 "names no group or domain",
		good + `roles = { "@A.test" = "viewer", "@a.test" = "admin" }`: "twice",
	} {
		if _, err := Load(save(t, "[web.oidc]\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestALoginIsProtectedWhicheverFolderBelayRunsOn(t *testing.T) {
	usual := t.TempDir()
	t.Setenv("BELAY_DATA", usual)
	if protected := defaults().Policy(t.TempDir()).Protected; !slices.Contains(protected, LoginPath(usual)) {
		t.Errorf("only %q are protected", protected)
	}
}
