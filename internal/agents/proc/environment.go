package proc

import (
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
)

// inherited names the variables that an agent takes from the owner: what it
// needs to find programs, the network and the user's existing logins.
var inherited = strings.Fields(`
	HOME USER LOGNAME PATH SHELL TMPDIR TZ LANG LANGUAGE
	XDG_CONFIG_HOME XDG_CONFIG_DIRS XDG_DATA_HOME XDG_DATA_DIRS XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR
	LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES LC_MONETARY
	LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO`)

var inheritedOn = map[string][]string{
	"darwin": {"__CF_USER_TEXT_ENCODING", "SECURITYSESSIONID", "DEVELOPER_DIR"},
	"windows": strings.Fields(`
		SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP OS PSMODULEPATH COMPUTERNAME
		USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA ALLUSERSPROFILE
		PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES
		NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE`),
}

func environment(own map[string]string) map[string]string {
	env := map[string]string{}
	set := func(name, value string) {
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		env[name] = value
	}
	for _, name := range slices.Concat(inherited, inheritedOn[runtime.GOOS]) {
		if value, ok := os.LookupEnv(name); ok {
			set(name, value)
		}
	}
	for name, value := range own {
		set(name, value)
	}
	return env
}

// Variables returns this process's variables that match a pattern, in which "*" stands for any text.
func Variables(patterns ...string) map[string]string {
	found := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		for _, pattern := range patterns {
			if matches, _ := path.Match(pattern, name); matches {
				found[name] = value
			}
		}
	}
	return found
}

// Stripped returns the names of this process's variables that match a pattern, and
// that an agent with own does not get.
func Stripped(own map[string]string, patterns ...string) []string {
	given := environment(own)
	names := slices.Sorted(maps.Keys(Variables(patterns...)))
	return slices.DeleteFunc(names, func(name string) bool {
		_, kept := given[name]
		return kept
	})
}
