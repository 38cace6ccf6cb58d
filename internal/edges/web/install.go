package web

// serveInstallation serves what lets the app go on a home screen and get notifications.
// The files are at the root, since a service worker reaches only the pages below its own address.
func (e *edge) serveInstallation() error {
	for name, mediaType := range map[string]string{
		"manifest.webmanifest": "application/manifest+json",
		"service-worker.js":    mediaTypes[".js"],
		"icon-192.png":         "image/png",
		"icon-512.png":         "image/png",
		"apple-touch-icon.png": "image/png",
		"badge.png":            "image/png",
	} {
		data, err := app.ReadFile("app/install/" + name)
		if err != nil {
			return err
		}
		e.Mux.Handle("GET /"+name, e.guard(asset(mediaType, data)))
	}
	return nil
}
