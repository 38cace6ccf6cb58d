package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"

	"github.com/belay/belay/events"
)

//go:embed app
var app embed.FS

// mediaTypes does not ask the system, whose table may be wrong about scripts.
var mediaTypes = map[string]string{
	".js":  "text/javascript; charset=utf-8",
	".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml",
}

// servePages serves the app. Its files hold nothing private, so they need no token.
func (e *edge) servePages() error {
	files := map[string][]string{} // by folder
	err := fs.WalkDir(app, "app", func(name string, _ fs.DirEntry, err error) error {
		mediaType := mediaTypes[path.Ext(name)]
		if err != nil || mediaType == "" {
			return err
		}
		if path.Ext(name) != ".svg" {
			files[path.Base(path.Dir(name))] = append(files[path.Base(path.Dir(name))], "/"+name)
		}
		data, err := app.ReadFile(name)
		e.Mux.Handle("GET /"+name, e.guard(asset(mediaType, data)))
		return err
	})
	if err != nil {
		return err
	}
	page, err := template.ParseFS(app, "app/index.html")
	var index bytes.Buffer
	if err == nil {
		err = page.Execute(&index, map[string]any{"files": files, "signOn": e.signOnURL()})
	}
	const html = "text/html; charset=utf-8"
	e.Mux.Handle("GET /{$}", e.guard(asset(html, index.Bytes())))
	e.Mux.Handle("GET /login", e.guard(e.handler(route{handle: func(c *call) error {
		if c.r.Method == http.MethodHead {
			return nil // a look at the link must not use it up
		}
		switch _, err := c.admit(c.query("code")); {
		case errors.Is(err, events.ErrUnauthenticated):
			write(c.w, http.StatusUnauthorized, html, index.Bytes()) // at this path, the app says that the link is spent
		case err != nil:
			return err
		default:
			http.Redirect(c.w, c.r, "/", http.StatusSeeOther)
		}
		return nil
	}})))
	return err
}

func asset(mediaType string, data []byte) http.Handler {
	tag := `"` + events.Digest(data)[:16] + `"`
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag)
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		write(w, http.StatusOK, mediaType, data)
	})
}
