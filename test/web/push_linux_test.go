//go:build interop

package web

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/backgroundservice"
	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/serviceworker"
	"github.com/chromedp/chromedp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/fake/fakepush"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// standInForPushManager hands the page a subscription at the loopback service, since
// Chromium would ask Google's for one. It refuses any key but the edge's.
const standInForPushManager = `(() => {
	const given = %s, key = %s;
	const made = {endpoint: given.endpoint, toJSON: () => given, unsubscribe: async () => localStorage.removeItem("subscribed")};
	PushManager.prototype.getSubscription = async () => (localStorage.getItem("subscribed") ? made : null);
	PushManager.prototype.subscribe = async ({userVisibleOnly, applicationServerKey}) => {
		const text = btoa(String.fromCharCode(...applicationServerKey)).replaceAll("+", "-").replaceAll("/", "_");
		if (!userVisibleOnly || text !== key + "=") throw new Error("the options are wrong");
		localStorage.setItem("subscribed", "yes");
		return made;
	};
})()`

// showing waits until the notifications that the service worker is showing are just these.
func (b *tab) showing(want string) {
	b.t.Helper()
	harness.Eventually(b.t, "the notifications to be "+want, func() bool {
		return want == eval[string](b, `navigator.serviceWorker.ready.then((worker) => worker.getNotifications())
			.then((all) => all.map((n) => [n.title, n.body, n.data.url].join(" | ")).join())`)
	})
}

// watchDisplay returns a wait for the first notification. Asking the page would not do:
// Chromium can drop a notification if the list is read while it is being shown.
func (b *tab) watchDisplay() (wait func()) {
	const service = backgroundservice.ServiceNameNotifications
	var displayed atomic.Bool
	harness.Must(b.t, chromedp.Listen(b.ctx, func(event any) {
		if _, ok := event.(*backgroundservice.EventBackgroundServiceEventReceived); ok {
			displayed.Store(true)
		}
	}))
	_, err := chromedp.Call(b.ctx, backgroundservice.StartObserving, backgroundservice.StartObservingParams{Service: service})
	harness.Must(b.t, err)
	_, err = chromedp.Call(b.ctx, backgroundservice.SetRecording, backgroundservice.SetRecordingParams{
		ShouldRecord: true,
		Service:      service,
	})
	harness.Must(b.t, err)
	return func() { harness.Eventually(b.t, "a notification to be displayed", displayed.Load) }
}

func TestAPushBecomesANotification(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	service := fakepush.New(t)
	r := rig.New(t)
	r.Owner(night.owner(""))
	indextest.Start(t, r.Connect(), "")
	s := &stage{Rig: r, t: t}
	s.edge = webtest.Start(t, r.Client, func(ctx context.Context, env edges.Env) error {
		env.Config.Web.PushAllow = []string{service.URL}
		return web.Start(ctx, env)
	})
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "notifications"},
		Setting:    cdpbrowser.PermissionSettingGranted,
	})
	harness.Must(t, err)
	var registration atomic.Pointer[serviceworker.Registration]
	harness.Must(t, chromedp.Listen(b.ctx, func(event any) {
		if e, ok := event.(*serviceworker.EventWorkerRegistrationUpdated); ok && len(e.Registrations) > 0 {
			registration.Store(e.Registrations[0])
		}
	}))
	_, err = chromedp.Call(b.ctx, serviceworker.Enable, cdp.Empty{})
	harness.Must(t, err)

	s.enter(b, events.Operator, nil)
	manifest, err := chromedp.Call(b.ctx, page.GetAppManifest, page.GetAppManifestParams{})
	if err != nil || len(manifest.Errors) > 0 || manifest.Data == "" {
		t.Fatalf("the manifest is %+v: %v", manifest, err)
	}
	install, err := chromedp.Call(b.ctx, page.GetInstallabilityErrors, cdp.Empty{})
	harness.Must(t, err)
	for _, obstacle := range install.InstallabilityErrors {
		t.Errorf("the app cannot be installed: %+v", obstacle)
	}

	key := eval[string](b, `fetch("/v1/push").then((r) => r.json()).then((status) => status.public_key)`)
	device := service.Subscribe(key)
	_, err = chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: fmt.Sprintf(standInForPushManager, device.JSON(), quote(key)),
	})
	harness.Must(t, err)
	b.open(s.edge.URL)
	b.press(`nav [href="#/notifications"]`)
	b.press(".turn-on")
	b.shows(".switch", "On for this device")
	b.shootEveryWay("notifications")

	// A new sign-in in the same browser takes the subscription over.
	s.enter(b, events.Operator, nil)
	harness.Eventually(t, "the new sign-in to subscribe", func() bool {
		return eval[bool](b, `fetch("/v1/push").then((r) => r.json()).then((status) => Boolean(status.endpoint))`)
	})

	session := s.Session("")
	s.submit(session, waitsOn)
	pushed := device.Wait("git push")
	harness.Eventually(t, "the registration", func() bool { return registration.Load() != nil })
	awaitDisplay := b.watchDisplay()
	_, err = chromedp.Call(b.ctx, serviceworker.DeliverPushMessage, serviceworker.DeliverPushMessageParams{
		Origin:         s.edge.URL,
		RegistrationID: registration.Load().RegistrationID,
		Data:           pushed.Text,
	})
	harness.Must(t, err)
	awaitDisplay()
	b.showing(waitsOn + " | Allow this? git push origin --delete old/checkout old/search | " + pushed.URL)

	b.open(s.edge.URL + pushed.URL)
	b.shows(".gate:focus", "git push")
	b.shows("title", "(1) ")
	b.press(".gate .allow")
	b.showing("") // it goes once the session needs nothing more

	b.press(`[aria-label="Sign out"]`)
	b.shows("h1", "Sign in")
	b.until(`localStorage.getItem("subscribed") === null`)
}
