package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/config/setting"
)

// savedLogin is what `belay login` keeps. It is in the data folder, which agents are kept
// from, and so a command that names another folder never finds it.
type savedLogin struct {
	URL     string    `json:"url"`
	Token   string    `json:"token"`
	TokenID string    `json:"token_id"`
	Expires time.Time `json:"expires,omitzero"`
	// Made says that login made the token, so that logout should revoke it.
	Made bool `json:"made,omitempty"`
}

func hasLogin(dataDir string) bool {
	_, err := os.Stat(config.LoginPath(dataDir))
	return err == nil
}

// readLogin returns the zero value if there is no login.
func readLogin(dataDir string) (savedLogin, error) {
	var saved savedLogin
	if !hasLogin(dataDir) {
		return saved, nil
	}
	path := config.LoginPath(dataDir)
	text, err := setting.ReadText(path)
	if err == nil && (json.Unmarshal([]byte(text), &saved) != nil || saved.URL == "" || saved.Token == "") {
		err = errors.New("it is not as `belay login` writes it")
	}
	if err != nil {
		return savedLogin{}, usageError("%s: %w; run `belay login URL` again, or `belay logout`", path, err)
	}
	return saved, nil
}

// write replaces the file in one step. Only its owner can read it.
func (l savedLogin) write(dataDir string) error {
	data, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(dataDir, "login-*.new")
	if err != nil {
		return err
	}
	_, err = temp.Write(append(data, '\n'))
	err = errors.Join(err, temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), config.LoginPath(dataDir))
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the first error says more
		return fmt.Errorf("cannot keep the login: %w", err)
	}
	return nil
}

// serverURL writes an address in one way, so that two can be compared. With no scheme, it is https.
func serverURL(address string) string {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return address // whoever dials it says what is wrong
	}
	u.Host = strings.ToLower(u.Host)
	if port := map[string]string{"http": "80", "https": "443"}[u.Scheme]; u.Port() == port {
		u.Host = strings.TrimSuffix(u.Host, ":"+port)
	}
	// An address that is copied from the web app ends in one of its pages.
	u.Fragment = ""
	return strings.TrimRight(u.String(), "/")
}
