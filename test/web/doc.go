// Package web tests the web edge from outside: the command line over HTTPS, and
// the app in headless Chromium. The browser's tests run on Linux, in a network
// namespace that has only loopback:
//
//	go test -tags interop ./test/web
//
// BELAY_TEST_CHROMIUM names the browser; the default is chromium on PATH. With
// BELAY_TEST_SHOTS set to a folder, TestScreenshots and TestTimelineAndAudit
// write their pictures there. TestSingleSignOn needs node on PATH, and in
// BELAY_TEST_EDITORS a folder where npm has installed oidc-provider.
package web
