// Package push sends Web Push notifications to the browsers that have asked for them.
//
// While there is any subscription, owners give every session a personal binding of
// the kind "webpush", which leads to no one account. The edge that claims it turns
// gates, lost turns and endings into notices (deliver.go), works out who is entitled to
// each at the moment of sending (audience.go), and posts it to their push services (send.go).
//
// The encryption and the signature are written on the standard library's crypto, since
// no Web Push library is available to this project's builds.
package push

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/allowlist"
)

const (
	// kind and subscriptionsBucket are also in package actors.
	kind                = "webpush"
	subscriptionsBucket = "subscriptions"
	// lookEvery is how often an edge looks for a first subscription that another edge has taken.
	lookEvery = 5 * time.Second
	// defaultContact is for a Belay with no public address. Some services refuse a contact that is not one.
	defaultContact = "https://github.com/belay/belay"
)

// services are the push services of Chrome, Chromium, Firefox, Safari and Edge.
var services = []string{
	"https://fcm.googleapis.com",
	"https://jmt17.google.com",
	"https://*.push.services.mozilla.com",
	"https://*.push.apple.com",
	"https://*.notify.windows.com",
}

// Notifier is one edge's part in sending notifications. It is safe for concurrent use.
type Notifier struct {
	operator      *client.Client
	log           *slog.Logger
	subscriptions client.KV[subscription]
	keys          client.KV[[]byte]

	allow   allowlist.List
	http    *http.Client
	contact string

	subscribed chan struct{}
	sent       *prometheus.CounterVec
}

// Allowed lists the well-known push services and those of web.push_allow.
func Allowed(more []string) (allowlist.List, error) {
	allow, err := allowlist.Parse(slices.Concat(services, more))
	if err != nil {
		return nil, fmt.Errorf("web.push_allow: %w", err)
	}
	return allow, nil
}

// Start begins to deliver in the background.
func Start(env edges.Env) (*Notifier, error) {
	allow, err := Allowed(env.Config.Web.PushAllow)
	if err != nil {
		return nil, err
	}
	n := &Notifier{
		operator:   env.Client,
		log:        env.Log,
		allow:      allow,
		http:       newHTTPClient(allow),
		contact:    defaultContact,
		subscribed: make(chan struct{}, 1),
		sent: promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "belay_web_pushes_total",
			Help: "Notifications posted to push services.",
		}, []string{"result"}),
	}
	if strings.HasPrefix(env.Config.Web.URL, "https://") {
		n.contact = env.Config.Web.URL
	}
	n.subscriptions, err = client.Bucket[subscription](env.Client, subscriptionsBucket)
	if err != nil {
		return nil, err
	}
	n.keys, err = client.Bucket[[]byte](env.Client, "vapid")
	if err != nil {
		return nil, err
	}
	env.Go(n.run)
	return n, nil
}

// run claims nothing, and so writes nothing, in a Belay where nobody has subscribed.
func (n *Notifier) run(ctx context.Context) {
	defer n.http.CloseIdleConnections()
	for ctx.Err() == nil {
		if n.anySubscription(ctx) {
			if err := n.operator.Deliver(ctx, kind, n.deliver); err != nil && ctx.Err() == nil {
				n.log.Warn("cannot deliver notifications, and will try again", "error", err)
			}
		}
		select {
		case <-n.subscribed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

func (n *Notifier) anySubscription(ctx context.Context) bool {
	for _, err := range n.subscriptions.All(ctx) {
		return err == nil // after an error, the next look tries again
	}
	return false
}
