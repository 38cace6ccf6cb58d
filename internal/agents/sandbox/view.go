package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// privateFolders hold other programs' files and sockets, among them the session bus.
var privateFolders = []string{"/proc", "/dev", "/tmp", "/var/tmp", "/run"}

// loginFolders, in the home folder, would let a program act as its user on this machine:
// by SSH, or with a browser's sign-in to Belay.
var loginFolders = []string{
	".ssh", ".gnupg", ".local/share/keyrings", ".local/share/kwalletd",
	".mozilla", ".config/mozilla", ".config/google-chrome", ".config/chromium", ".config/microsoft-edge",
	".config/BraveSoftware", "snap/firefox", "snap/chromium", ".var/app",
}

// view works out the mounts of one sandbox.
type view struct {
	mounts
	policy          *Policy
	workspace, home string
	// excepted has the real paths of the operator's Read and Write.
	excepted map[string]bool
	// cache is empty if the user's own is writable.
	cache string
	masks []string
}

// view goes from the widest rules to the strictest: where two meet, the later holds.
// Belay itself runs programs outside the sandbox.
func (p *Policy) view(c Command, programs, needs []string) (*view, error) {
	v := &view{
		mounts:    mounts{rules: map[string]access{"/": readOnly}, links: map[string]string{}},
		policy:    p,
		workspace: c.Dir,
		home:      os.Getenv("HOME"),
		excepted:  map[string]bool{},
	}
	programs = slices.Concat(programs, p.Programs)
	for _, dir := range append([]string{os.Getenv("TMPDIR"), os.Getenv("XDG_RUNTIME_DIR")}, privateFolders...) {
		at := locate(dir)
		if filepath.IsAbs(dir) && at.info != nil && v.at(at.real) != private && at.real != "/" && dir != v.home {
			v.rules[at.real] = private
		}
	}
	if err := v.openWorkspace(); err != nil {
		return nil, err
	}
	if err := v.openState(); err != nil {
		return nil, err
	}
	if err := v.makeExceptions(); err != nil {
		return nil, err
	}
	v.exposeNeeds(c, programs, needs)
	if err := v.protectPrograms(programs); err != nil {
		return nil, err
	}
	v.hideLogins()
	if err := v.hideSecrets(); err != nil {
		return nil, err
	}
	v.hideSockets()
	v.pin()
	return v, nil
}

func (v *view) openWorkspace() error {
	switch at := locate(v.workspace); {
	case at.real == "/":
		return errors.New("the workspace is the whole machine; choose a folder")
	case at.info == nil:
		return fmt.Errorf("the workspace %s does not exist", v.workspace)
	case !at.plain():
		// A session is given a real path, so somebody has put this link in the folder's place.
		return fmt.Errorf("the workspace %s now leads to %s; move the session to the folder that you mean",
			v.workspace, at.real)
	}
	v.rules[v.workspace] = writable
	v.openRepository()

	// What shells, git and the desktop run at their start is in these.
	if home := locate(v.home); filepath.IsAbs(v.home) && v.at(home.real) == writable {
		entries, _ := os.ReadDir(home.real) // the agent could not list them either
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".belay" && entry.Name() != ".git" {
				v.protect(locate(filepath.Join(home.real, entry.Name())))
			}
		}
	}
	return nil
}

// open gives access to a path, and makes a missing one a folder if it is to be written to.
func (v *view) open(path string, a access) (place, error) {
	at := locate(path)
	if err := v.checkLinks(path, at); err != nil {
		return at, err
	}
	if a == writable {
		at = at.made()
	}
	if at.info != nil {
		v.rules[at.real] = a
		v.keepLinks(at)
	}
	return at, nil
}

func (v *view) checkLinks(path string, at place) error {
	if link := v.changeable(at); link != "" {
		return fmt.Errorf("%s is reached by the symlink %s, which the agent could replace; use its real path, %s",
			path, link, at.real)
	}
	return nil
}

func (v *view) openState() error {
	for _, dir := range v.policy.State.Folders {
		if _, err := v.open(dir, writable); err != nil {
			return err
		}
	}
	for _, path := range v.policy.State.Settings {
		at := locate(path)
		empty, isSettings := map[string]string{".json": "{}\n", ".toml": ""}[filepath.Ext(path)]
		if at.info == nil && isSettings && v.at(at.real) == writable && v.changeable(at) == "" {
			if err := create(at.real, empty); err != nil {
				return err
			}
			at = locate(path)
		}
		v.protect(at)
	}
	for _, path := range v.policy.State.Required {
		if at := locate(path); at.info == nil && v.changeable(at) == "" {
			if err := create(at.real, ""); err != nil {
				return err
			}
		}
	}
	v.cache = "/tmp/cache"
	if v.policy.Cache == "" {
		return nil
	}
	at, err := v.open(v.policy.Cache, writable)
	if at.info != nil {
		v.cache = at.real
	}
	return err
}

// create leaves alone a file that another start has just made.
func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (v *view) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, Workspace); ok {
		return v.workspace + rest
	}
	return path
}

func (v *view) makeExceptions() error {
	paths := slices.Concat(v.policy.Write, v.policy.Read)
	for i, path := range paths {
		a := readOnly
		if i < len(v.policy.Write) {
			a = writable
		}
		at, err := v.open(v.expand(path), a)
		if err != nil {
			return err
		}
		v.excepted[at.real] = true
	}
	// One of these may have made writable the folder of a link to another.
	for _, path := range slices.Concat(paths, v.policy.State.Folders) {
		if err := v.checkLinks(path, locate(v.expand(path))); err != nil {
			return err
		}
	}
	if dir, err := os.UserCacheDir(); err == nil && v.at(locate(dir).real) == writable {
		v.cache = ""
	}
	return nil
}

// exposeNeeds brings back what the command cannot do without, where that is in a private folder.
func (v *view) exposeNeeds(c Command, programs, needs []string) {
	paths := slices.Concat([]string{v.home, c.Path}, needs, searchPath())
	for _, variable := range c.Env {
		if list, ok := strings.CutPrefix(variable, "PATH="); ok {
			paths = append(paths, filepath.SplitList(list)...)
		}
	}
	if filepath.IsAbs(c.Path) {
		// An npm package's program loads its neighbours.
		real := locate(c.Path).real
		if prefix, _, found := strings.Cut(real, "/node_modules/"); found {
			paths = append(paths, prefix+"/node_modules")
		}
		paths = append(paths, filepath.Dir(real))
	}
	// A resolver replaces its file, so that takes the folder.
	paths = append(paths, filepath.Dir(locate("/etc/resolv.conf").real), "/etc/resolv.conf")
	paths = append(paths, programs...)
	slices.Sort(paths)
	for _, path := range paths {
		if filepath.IsAbs(path) {
			v.expose(locate(path))
		}
	}
}

// searchPath is where Belay finds git, bwrap and the agents that have no sandbox.
func searchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir)
	})
}

// protectPrograms keeps the agent from changing what Belay runs outside the sandbox.
func (v *view) protectPrograms(programs []string) error {
	for _, dir := range searchPath() {
		at := locate(dir)
		if link := v.changeable(at); link != "" {
			return fmt.Errorf("%s is on Belay's PATH, and the agent could replace the symlink %s; start Belay without it there", dir, link)
		}
		if v.at(at.real) != writable || v.excepted[at.real] {
			continue
		}
		if at.real == v.workspace {
			return fmt.Errorf("the workspace %s is on Belay's PATH, so Belay would run what the agent writes; start Belay without it there", dir)
		}
		v.protect(at.made())
	}
	for _, path := range programs {
		at := locate(path)
		if err := v.checkLinks(path, at); err != nil {
			return err
		}
		v.protect(at)
	}
	return nil
}

func (v *view) hideLogins() {
	if !filepath.IsAbs(v.home) {
		return
	}
	for _, name := range loginFolders {
		if at := locate(filepath.Join(v.home, name)); !v.excepted[at.real] && at.real != v.workspace {
			v.hide(at)
		}
	}
}

func (v *view) hideSecrets() error {
	p := v.policy
	var files []place
	for i, path := range slices.Concat(p.SecretFolders, p.Secrets, p.Hide) {
		at := locate(v.expand(path))
		if at.real == v.workspace {
			return fmt.Errorf("the workspace %s is a folder that must be hidden; choose another", path)
		}
		if i < len(p.SecretFolders)+len(p.Secrets) {
			if err := v.checkSecret(path, at); err != nil {
				return err
			}
		}
		if i < len(p.SecretFolders) {
			at = at.made()
		}
		if at.info != nil && at.info.IsDir() {
			v.hide(at)
		} else {
			files = append(files, at)
		}
	}
	// These come last, since hiding one mounts its neighbours, which a hidden folder must not show.
	for _, at := range files {
		if v.hide(at) {
			v.masks = append(v.masks, at.real)
		}
	}
	return nil
}

func (v *view) checkSecret(path string, at place) error {
	for exception := range v.excepted {
		if below(at.real, exception) {
			return fmt.Errorf("%s is Belay's own; take it out of sandbox_read and sandbox_write", exception)
		}
	}
	return v.checkLinks(path, at)
}
